"""What bayplan reads of a cluster: which kinds, which ConfigMaps and which annotations.

This one list drives live reading, snapshots, the documented dump command and the reader's role. Kubernetes'
own part is here. An add-on's part joins it through `register_reads`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from bayplan.objects.codec import document_of
from bayplan.objects.kinds import KINDS, Kind, Resource, plural_of
from bayplan.objects.meta import Document, Object, api_group

CONFIG_MAP, SECRET = "ConfigMap.", "Secret."
# Among the keys of `Reads.secret_paths` that stay readable: all numbers there do too.
NUMBERS = "(numbers)"
# Among its paths: each field at the top of the object with which no other path begins.
THE_REST = "(the rest)"
DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io"


class Need(NamedTuple):
    """A kind of which every object is read."""

    resource: Resource
    # The version to ask for. A server that lacks it is asked for its own favourite.
    api_version: str
    # Whether an answer can do without it. If it cannot be read, it is assumed to stand in the way of nothing.
    optional: bool = False

    @classmethod
    def of(cls, kind: Kind) -> Need:
        return cls(kind.resource._replace(short_names=()), kind.api_version, kind.optional)

    @classmethod
    def without_view(cls, api_version: str, kind: str, *, namespaced: bool, optional: bool = False) -> Need:
        return cls(Resource(kind, api_group(api_version), plural_of(kind), namespaced), api_version, optional)


def _none(_user: Document) -> Iterable[str]:
    return ()


class ConfigMaps(NamedTuple):
    """Some ConfigMaps whose values are read. Of all others only the keys count.

    A user who may not list ConfigMaps is asked for these one by one.
    """

    # The kinds whose objects show that these are there. With none, `usual_key` is always asked for.
    users: tuple[str, ...] = ()
    # The keys, as namespace/name, of those that one such object needs.
    keys_for: Callable[[Document], Iterable[str]] = _none
    # Those with this label are read too, if there is any user.
    label: str = ""
    # The key that one has in most clusters. The reader's role grants its name, and a snapshot keeps every
    # ConfigMap whose name begins with that.
    usual_key: str = ""

    @property
    def usual_name(self) -> str:
        return self.usual_key.rpartition("/")[2]


class Reads(NamedTuple):
    """What one add-on reads, beside the kinds that it has views of."""

    without_view: tuple[Need, ...] = ()
    config_maps: tuple[ConfigMaps, ...] = ()
    # The annotations whose values it reads. A snapshot digests all others.
    annotations: tuple[str, ...] = ()
    # Those that it only checks for mistakes. They stay readable too, but a digest of one costs no verdict.
    checked_annotations: tuple[str, ...] = ()
    # The environment variables that set it up. They hold no secret, so a snapshot keeps their values.
    variables: tuple[str, ...] = ()
    # The fields of its kinds that may hold a secret, by the name of the map or the list that they are in.
    secret_fields: Mapping[str, tuple[str, ...]] = {}
    # Custom kinds whose settings it reads where the input has them. They are not fetched, and a snapshot
    # digests their text.
    consulted: tuple[str, ...] = ()
    # For any object but a pod: what it reads of the values that a snapshot digests, as a text that holds no
    # secret, or None. The snapshot keeps that in its `extracts`.
    extract: Callable[[Object], str | None] | None = None
    # As `secret_fields`, where a name alone would match other kinds too. By `Kind.group` and dotted path: the
    # keys there that stay readable.
    secret_paths: Mapping[str, Mapping[str, tuple[str, ...]]] = {}


def only_readable(places: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """A kind's `secret_paths` that digest every text but the fields that are named, by dotted path."""
    everything = {"spec": "", "status": "", THE_REST: "", **places}
    return {place: (NUMBERS, *names.split()) for place, names in everything.items()}


_ADMISSION = "admissionregistration.k8s.io/v1"
_OF_KUBERNETES = Reads(
    without_view=(
        # Admission reads these.
        Need.without_view("v1", "ServiceAccount", namespaced=True, optional=True),
        Need.without_view(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", namespaced=False, optional=True
        ),
        Need.without_view(_ADMISSION, "ValidatingWebhookConfiguration", namespaced=False, optional=True),
        Need.without_view(_ADMISSION, "ValidatingAdmissionPolicy", namespaced=False, optional=True),
        Need.without_view(_ADMISSION, "ValidatingAdmissionPolicyBinding", namespaced=False, optional=True),
        Need.without_view(_ADMISSION, "MutatingAdmissionPolicy", namespaced=False, optional=True),
        Need.without_view(_ADMISSION, "MutatingAdmissionPolicyBinding", namespaced=False, optional=True),
        Need.without_view("networking.k8s.io/v1", "ServiceCIDR", namespaced=False, optional=True),
        # The scheduler reads these, where they are served.
        Need.without_view("resource.k8s.io/v1", "DeviceTaintRule", namespaced=False, optional=True),
    ),
    # Of some others only the presence counts, which a digest keeps.
    annotations=(
        "batch.kubernetes.io/job-completion-index",
        "bayplan/max",
        "bayplan/price",
        "controller.kubernetes.io/pod-deletion-cost",
        "deployment.kubernetes.io/desired-replicas",
        "deployment.kubernetes.io/max-replicas",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/provisioned-by",
        "resource.kubernetes.io/extended-resource-claim",
        "resource.kubernetes.io/pod-claim-name",
        "storage.alpha.kubernetes.io/migrated-plugins",
        "storageclass.beta.kubernetes.io/is-default-class",
        "storageclass.kubernetes.io/is-default-class",
        "volume.beta.kubernetes.io/storage-class",
        "volume.kubernetes.io/selected-node",
    ),
    # Releases can be told apart by the digests of their names too.
    checked_annotations=(
        "helm.sh/hook",
        "helm.sh/hook-delete-policy",
        "helm.sh/hook-weight",
        "helm.sh/resource-policy",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
    ),
)

# By what the store files them under.
RESOURCES: dict[str, Need] = {}
CONFIG_MAPS: list[ConfigMaps] = []
ANNOTATIONS: set[str] = set()
CHECKED_ANNOTATIONS: set[str] = set()
CONSULTED: set[str] = set()
VARIABLES: set[str] = set()
SECRET_FIELDS: dict[str, tuple[str, ...]] = {}
EXTRACTORS: list[Callable[[Object], str | None]] = []
SECRET_PATHS: dict[str, dict[str, tuple[str, ...]]] = {}


def register_reads(reads: Reads, kinds: Iterable[Kind]) -> None:
    RESOURCES.update({need.resource.group_kind: need for need in (*reads.without_view, *map(Need.of, kinds))})
    CONFIG_MAPS.extend(each for each in reads.config_maps if each not in CONFIG_MAPS)
    ANNOTATIONS.update(reads.annotations, reads.checked_annotations)
    CHECKED_ANNOTATIONS.update(reads.checked_annotations)
    CONSULTED.update(reads.consulted)
    if reads.extract and reads.extract not in EXTRACTORS:
        EXTRACTORS.append(reads.extract)
    for kind, paths in reads.secret_paths.items():
        # Two add-ons may read the same kind.
        known = SECRET_PATHS.get(kind, {})
        both = {path: tuple(dict.fromkeys((*known.get(path, ()), *keys))) for path, keys in paths.items()}
        SECRET_PATHS[kind] = known | both
    VARIABLES.update(reads.variables)
    for holder, names in reads.secret_fields.items():
        SECRET_FIELDS[holder] = tuple(dict.fromkeys((*SECRET_FIELDS.get(holder, ()), *names)))


register_reads(_OF_KUBERNETES, KINDS.values())


def is_optional(group_kind: str) -> bool:
    """Whether a kind that could not be read leaves every verdict as it is."""
    return group_kind == SECRET or (group_kind in RESOURCES and RESOURCES[group_kind].optional)


def named_config_maps(objects: Sequence[Object]) -> Iterator[str]:
    """The keys of the ConfigMaps that these objects need."""
    for source in CONFIG_MAPS:
        for obj in objects:
            if obj.group_kind in source.users:
                yield from source.keys_for(document_of(obj))


def extracts(objects: Iterable[Object]) -> dict[str, str]:
    """By an object's ref."""
    others = (obj for obj in objects if obj.kind != "Pod")
    return {obj.ref: text for obj in others for each in EXTRACTORS if (text := each(obj)) is not None}


def is_always_read(config_map: Object) -> bool:
    """Whether its name or its label is enough, with no object that names it."""
    meta = config_map.metadata
    return any(
        (each.usual_key and meta.name.startswith(each.usual_name)) or each.label in meta.labels
        for each in CONFIG_MAPS
    )


def names_config_maps(obj: Object) -> bool:
    """Whether what is played for it may depend on a ConfigMap that it names."""
    return obj.group_kind in KINDS and CONFIG_MAP in KINDS[obj.group_kind].depends_on
