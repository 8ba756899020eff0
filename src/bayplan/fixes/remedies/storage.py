"""Claims, storage classes and volume drivers that are missing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from bayplan.apiserver.admission.default_storage_class import default_storage_class
from bayplan.findings.unschedulable.drivers import working_classes
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.slips import meant, typo
from bayplan.fixes.remedy import Escalation, Harm, Remedy, Setting, Target, value_at
from bayplan.objects.codec import to_builtins
from bayplan.objects.meta import ObjectMeta
from bayplan.objects.nodes import HOSTNAME, Node
from bayplan.objects.paths import Item
from bayplan.objects.pods import Pod
from bayplan.objects.storage import CSIDriver, CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass
from bayplan.objects.workloads import StatefulSet
from bayplan.scheduler.rejections import ClaimProblem, MissingDriver
from bayplan.simulation.question import Drain
from bayplan.simulation.subjects import current, pods_of_subject
from bayplan.store.csi_drivers import AUTO_MODE_DRIVER, AUTO_MODE_LABEL, driver_presence
from bayplan.wording import agree

_NEW_CLAIM_SIZE = "1Gi"
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_FOR_EVERY_CLAIM = "every claim that names no class gets it"
_LOCAL_PATH = "rancher.io/local-path"
# Those that make a disk from a class with no parameters.
_DISK_DRIVERS = (
    *("ebs.csi.aws.com", AUTO_MODE_DRIVER, "pd.csi.storage.gke.io", "disk.csi.azure.com"),
    *("cinder.csi.openstack.org", "csi.vsphere.vmware.com", "csi.hetzner.cloud", "dobs.csi.digitalocean.com"),
    *("driver.longhorn.io", "hostpath.csi.k8s.io"),
)
# How the keys end by which a volume is tied to one machine.
_NAMES_A_NODE = ("hostname", "/node", "nodename", "nodeid", "metadata.name")
_DELETE_CLAIMS = "delete the claims, as their local disks go with their nodes"


def provide(context: FixContext, pod: Pod, problem: ClaimProblem) -> Iterator[Escalation]:
    if problem.kind == "pinned":
        yield from _start_afresh(context, pod, problem.claim)
    elif problem.kind == "missing":
        yield from _claim(context, problem.claim.partition("/")[2])
    elif problem.kind == "no-class" and (claim := context.store.get(PersistentVolumeClaim, problem.claim)):
        yield from _class(context, claim)
    elif isinstance(problem, MissingDriver) and (
        claim := context.store.get(PersistentVolumeClaim, problem.claim)
    ):
        yield from (
            _nodes_with_driver(context, claim) if problem.node else _other_driver(context, claim, problem)
        )


def _other_driver(
    context: FixContext, claim: PersistentVolumeClaim, problem: MissingDriver
) -> Iterator[Escalation]:
    for other in working_classes(context.store, problem.driver)[:1]:
        summary = f"give the claim {claim.metadata.name} the StorageClass {other.key}"
        gives_up = f"its volume comes from {other.driver}, and not from {problem.driver}"
        setting = _class_setting(context, claim, other.key)
        yield [Remedy("other class", claim.key, Harm.MARGIN, summary, gives_up, (setting,))]


def _nodes_with_driver(context: FixContext, claim: PersistentVolumeClaim) -> Iterator[Escalation]:
    """Select a label that every node with the driver has, and no other."""
    store = context.store
    if (storage_class := store.get(StorageClass, claim.class_name)) is None:
        return
    presence, nodes = driver_presence(store, storage_class), store.all(Node)
    having = [set(node.metadata.labels.items()) for node in nodes if node.key not in presence.lacking]
    others = {each for node in nodes if node.key in presence.lacking for each in node.metadata.labels.items()}
    if having and (labels := set.intersection(*having) - others):
        key, value = min(labels, key=lambda each: (each != AUTO_MODE_LABEL, each[0] == HOSTNAME, each))
        summary, gives_up = f"add the nodeSelector {key}={value}", "its pods run only on those nodes"
        setting = context.pod_setting(value, "nodeSelector", key)
        yield [Remedy("driver's nodes", presence.driver, Harm.MARGIN, summary, gives_up, (setting,))]


def _usual_class(context: FixContext) -> StorageClass | None:
    classes = (each for each in context.store.all(StorageClass) if each.provisions)
    return default_storage_class(context.store) or min(classes, key=lambda each: each.key, default=None)


def _claim(context: FixContext, name: str) -> Iterator[Escalation]:
    volumes = [each.name for each in context.spec.volumes if each.claim_name(context.name) == name]
    claims = context.store.in_namespace(PersistentVolumeClaim, context.namespace)
    if volumes and (right := meant(name, (each.metadata.name for each in claims))):
        settings = tuple(
            context.pod_setting(right, "volumes", Item("name", each), "persistentVolumeClaim", "claimName")
            for each in volumes
        )
        yield typo("claimName", name, right, *settings)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": _NEW_CLAIM_SIZE}}}
    usual = _usual_class(context)
    document = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": context.namespace},
        "spec": spec | ({"storageClassName": usual.key} if usual else {}),
    }
    gives_up = f"it starts with an empty disk, whose size of {_NEW_CLAIM_SIZE} is a guess"
    yield [Remedy("claim", name, Harm.MARGIN, f"create the claim {name}", gives_up, objects=(document,))]


def _class(context: FixContext, claim: PersistentVolumeClaim) -> Iterator[Escalation]:
    name, classes = claim.class_name, {each.key: each for each in context.store.all(StorageClass)}
    right = meant(name, classes)
    if (like := classes[right] if right else _usual_class(context)) is None:
        yield [_first_class(context, name)]
        return
    setting = _class_setting(context, claim, like.key)
    if right:
        yield typo("storageClassName", name, right, setting)
    else:
        summary = f"give the claim {claim.metadata.name} the StorageClass {like.key}"
        gives_up = f"its disk is of the class {like.key}" + (
            f", and not what {name} was to be" if name else ""
        )
        yield [Remedy("other class", claim.key, Harm.MARGIN, summary, gives_up, (setting,))]
    if name:
        # Parameters are not in the view, and rightly left out: some provisioners take credentials there.
        document = to_builtins(replace(like, metadata=ObjectMeta(name), origin=None))
        summary = f"create the StorageClass {name} with the provisioner of {like.key}"
        gives_up = "its disks have the provisioner's default parameters"
        yield [Remedy("class", name, Harm.MARGIN, summary, gives_up, objects=(document,))]
    elif default_storage_class(context.store) is None:
        summary = f"make {like.key} the default StorageClass"
        setting = Setting(Target.of(like), ("metadata", "annotations", _IS_DEFAULT), "true")
        yield [Remedy("class", "", Harm.MARGIN, summary, _FOR_EVERY_CLAIM, (setting,))]


def _first_class(context: FixContext, name: str) -> Remedy:
    """For a cluster in which no class makes volumes. With no `name`, it is to be the default."""
    store = context.store
    listed = {driver.name for each in store.all(CSINode) for driver in each.spec.drivers}
    present = listed | {each.key for each in store.all(CSIDriver)}
    driver = next((each for each in _DISK_DRIVERS if each in present), None)
    own_name = name or next(each for each in _class_names() if store.get(StorageClass, each) is None)
    document = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": own_name} | ({} if name else {"annotations": {_IS_DEFAULT: "true"}}),
        "provisioner": driver or _LOCAL_PATH,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    which = f"the StorageClass {name}" if name else "a default StorageClass"
    if driver:
        summary = f"create {which} for the driver {driver}"
        gives_up = "its disks have the driver's default parameters"
    else:
        summary = f"install a volume provisioner, such as {_LOCAL_PATH}, and create {which} for it"
        gives_up = "the class does nothing until its provisioner runs, and this one ties each disk to a node"
    gives_up += "" if name else f"; {_FOR_EVERY_CLAIM}"
    return Remedy("class", name, Harm.MARGIN, summary, gives_up, objects=(document,))


def _class_names() -> Iterator[str]:
    yield "standard"
    yield from (f"standard-{number}" for number in count(2))


def _start_afresh(context: FixContext, pod: Pod, key: str) -> Iterator[Escalation]:
    """Delete the claims of local disks whose nodes are gone, so that new ones are made."""
    run, before = context.run, context.run.before.store
    staying = context.store.all(Node)
    if not _is_gone(context, key, staying):
        return
    if isinstance(action := run.question.action, Drain) and action.rolling and run.drain:
        # The upgrade would stall again at the next node that has such a disk.
        doomed = {*[each.name for each in run.drain.nodes], *run.drain.not_reached}
        staying = [node for node in staying if node.key not in doomed]
    # A StatefulSet makes no later pod while an earlier one waits.
    earlier = current(before, context.subject)
    pods = (*(pods_of_subject(before, earlier) if earlier else ()), pod, *context.pods)
    claims = {each: one for one in pods for each in one.claim_keys}
    lost = sorted(each for each in claims if _is_gone(context, each, staying))
    deletes = [Target.of(claim) for each in lost if (claim := before.get(PersistentVolumeClaim, each))]
    if not deletes:
        return
    # A pod that waits already goes too, so that its controller makes the claim along with the next.
    users = (before.get(Pod, name) for name in sorted({claims[each].key for each in lost}))
    waiting = [Target.of(each) for each in users if each and not each.spec.node_name]
    summary = agree(len(deletes), "delete the claim, as its local disk goes with its node", _DELETE_CLAIMS)
    gives_up = "a pod then starts with an empty disk, and needs its peers or a backup to fill it"
    if action is not None:
        gives_up += "; delete a claim only once its node is gone for good, and one at a time"
    yield [Remedy("lost disk", "", Harm.DOWNTIME, summary, gives_up, deletes=(*deletes, *waiting))]


def _is_gone(context: FixContext, key: str, nodes: list[Node]) -> bool:
    """Whether a claim's disk is inside a machine, and none of `nodes`. A zone's disks outlive its nodes."""
    claim = context.store.get(PersistentVolumeClaim, key)
    volume = claim and context.store.get(PersistentVolume, claim.spec.volume_name)
    if not volume or not (required := volume.spec.node_affinity.required):
        return False
    terms = required.node_selector_terms
    rules = [rule for term in terms for rule in (*term.match_expressions, *term.match_fields)]
    is_local = any(rule.key.lower().endswith(_NAMES_A_NODE) for rule in rules)
    return is_local and not any(required.matches(node.key, node.metadata.labels) for node in nodes)


def _class_setting(context: FixContext, claim: PersistentVolumeClaim, name: str) -> Setting:
    """A StatefulSet's claims are written in its templates."""
    path = ("spec", "volumeClaimTemplates")
    if isinstance(context.subject, StatefulSet):
        templates = list(value_at(context.document, path) or ())
        for index, each in enumerate(context.subject.spec.volume_claim_templates):
            if claim.metadata.name.rpartition("-")[0] == f"{each.metadata.name}-{context.name}":
                spec = templates[index]["spec"]
                templates[index] = templates[index] | {"spec": spec | {"storageClassName": name}}
                return Setting(context.target, path, templates)
    return Setting(Target.of(claim), ("spec", "storageClassName"), name)
