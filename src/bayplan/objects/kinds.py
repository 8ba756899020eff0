"""The kinds that have a typed view, and the names that people call them by."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from bayplan.objects import devices, gangs, policy, storage, topology, workloads
from bayplan.objects.meta import Object, OwnerReference, api_group
from bayplan.objects.nodes import Node
from bayplan.objects.pods import Pod


class Kind(NamedTuple):
    """A kind that has a typed view. The store files it under its name alone, so no two share one."""

    view: type[Object]
    api_version: str
    plural: str
    namespaced: bool
    short_name: str = ""
    # Whether a CustomResourceDefinition provides it, and not Kubernetes itself.
    custom: bool = False
    # The rest is for custom kinds. Whether its objects own pods, and so have a `WorkloadKind`.
    owns_pods: bool = False
    # Whether an answer can do without its objects, if they cannot be read.
    optional: bool = False
    # Whether admission reads its objects, so that they are sent before those that are given with them.
    goes_first: bool = False
    # The other kinds that playing one of its objects needs. If one was not read, the answer is unknown.
    depends_on: tuple[str, ...] = ()
    # By place, such as `spec`: the fields that are played or have no bearing. Any other there is unknown.
    understood: Mapping[str, str] = {}
    # If it owns Jobs: whether a pod of one succeeds in time. The owner is None if the input lacks it.
    job_pod_finishes: Callable[[Object | None, Pod], bool] | None = None

    @property
    def resource(self) -> Resource:
        short_names = (self.short_name,) if self.short_name else ()
        return Resource(self.name, api_group(self.api_version), self.plural, self.namespaced, short_names)

    @property
    def name(self) -> str:
        return self.view.__name__


_STORAGE = "storage.k8s.io/v1"
# By name. Add-ons' kinds join it through `register_kinds`.
KINDS = {
    kind.name: kind
    for kind in (
        Kind(Pod, "v1", "pods", True, "po"),
        Kind(Node, "v1", "nodes", False, "no"),
        Kind(policy.Namespace, "v1", "namespaces", False, "ns"),
        Kind(policy.Service, "v1", "services", True, "svc"),
        Kind(policy.LimitRange, "v1", "limitranges", True, "limits"),
        Kind(policy.ResourceQuota, "v1", "resourcequotas", True, "quota"),
        Kind(policy.PriorityClass, "scheduling.k8s.io/v1", "priorityclasses", False, "pc"),
        Kind(policy.RuntimeClass, "node.k8s.io/v1", "runtimeclasses", False),
        Kind(policy.PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", True, "pdb"),
        Kind(
            policy.MutatingWebhookConfiguration,
            "admissionregistration.k8s.io/v1",
            "mutatingwebhookconfigurations",
            False,
        ),
        Kind(storage.PersistentVolumeClaim, "v1", "persistentvolumeclaims", True, "pvc"),
        Kind(storage.PersistentVolume, "v1", "persistentvolumes", False, "pv"),
        Kind(storage.StorageClass, _STORAGE, "storageclasses", False, "sc"),
        Kind(storage.CSINode, _STORAGE, "csinodes", False),
        Kind(storage.CSIDriver, _STORAGE, "csidrivers", False),
        Kind(storage.CSIStorageCapacity, _STORAGE, "csistoragecapacities", True),
        Kind(storage.VolumeAttachment, _STORAGE, "volumeattachments", False),
        Kind(workloads.ReplicationController, "v1", "replicationcontrollers", True, "rc"),
        Kind(workloads.Deployment, "apps/v1", "deployments", True, "deploy"),
        Kind(workloads.ReplicaSet, "apps/v1", "replicasets", True, "rs"),
        Kind(workloads.StatefulSet, "apps/v1", "statefulsets", True, "sts"),
        Kind(workloads.DaemonSet, "apps/v1", "daemonsets", True, "ds"),
        Kind(workloads.ControllerRevision, "apps/v1", "controllerrevisions", True),
        Kind(workloads.Job, "batch/v1", "jobs", True),
        Kind(workloads.CronJob, "batch/v1", "cronjobs", True, "cj"),
        Kind(workloads.HorizontalPodAutoscaler, "autoscaling/v2", "horizontalpodautoscalers", True, "hpa"),
        Kind(devices.DeviceClass, devices.API_VERSION, "deviceclasses", False),
        Kind(devices.ResourceSlice, devices.API_VERSION, "resourceslices", False),
        Kind(devices.ResourceClaim, devices.API_VERSION, "resourceclaims", True),
        Kind(devices.ResourceClaimTemplate, devices.API_VERSION, "resourceclaimtemplates", True),
        Kind(
            gangs.PodGroup,
            "scheduling.x-k8s.io/v1alpha1",
            "podgroups",
            True,
            "pg",
            custom=True,
            understood={"spec": "minMember minResources scheduleTimeoutSeconds"},
        ),
        Kind(
            topology.NodeResourceTopology,
            "topology.node.k8s.io/v1alpha2",
            "noderesourcetopologies",
            False,
            custom=True,
        ),
    )
}


def find_kind(api_version: str, name: str) -> Kind | None:
    """None for a kind without a view, also where a custom resource borrows a built-in kind's name."""
    kind = KINDS.get(name)
    if kind is None or kind.api_version == api_version:
        return kind
    group, own_group = api_group(api_version), api_group(kind.api_version)
    # Old clusters served the apps and batch kinds from `extensions` too.
    same = group == own_group or not api_version or (group == "extensions" and own_group in ("apps", "batch"))
    return kind if same else None


def owner_group_kind(owner: OwnerReference) -> str:
    kind = KINDS.get(owner.kind)
    if kind is not None and (
        kind.api_version == owner.api_version or find_kind(owner.api_version, owner.kind)
    ):
        return owner.kind
    return f"{owner.kind}.{api_group(owner.api_version)}"


def target_kind(autoscaler: workloads.AutoscalerSpec) -> str:
    """What the store files its target under."""
    target = autoscaler.scale_target_ref
    return owner_group_kind(OwnerReference(target.api_version, target.kind))


class Resource(NamedTuple):
    """A kind as discovery describes it, with or without a view."""

    kind: str
    group: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...] = ()

    @property
    def group_kind(self) -> str:
        """What the store files it under."""
        typed = find_kind(f"{self.group}/v1", self.kind)
        return self.kind if typed else f"{self.kind}.{self.group}"

    @property
    def qualified_plural(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def plural_of(kind: str) -> str:
    name = kind.lower()
    if name == "endpoints":
        return name
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith("s") else f"{name}s"


# Group → its namespaced and its cluster-scoped kinds without a view. A short name follows a colon.
_UNTYPED = {
    "": ("ConfigMap:cm Endpoints:ep Event:ev PodTemplate Secret ServiceAccount:sa", "ComponentStatus:cs"),
    "admissionregistration.k8s.io": (
        "",
        "ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
        " MutatingAdmissionPolicy MutatingAdmissionPolicyBinding",
    ),
    "apiextensions.k8s.io": ("", "CustomResourceDefinition:crd:crds"),
    "apiregistration.k8s.io": ("", "APIService"),
    "certificates.k8s.io": ("", "CertificateSigningRequest:csr ClusterTrustBundle"),
    "coordination.k8s.io": ("Lease", ""),
    "discovery.k8s.io": ("EndpointSlice", ""),
    "events.k8s.io": ("Event", ""),
    "flowcontrol.apiserver.k8s.io": ("", "FlowSchema PriorityLevelConfiguration"),
    "networking.k8s.io": ("Ingress:ing NetworkPolicy:netpol", "IngressClass IPAddress:ip ServiceCIDR"),
    "policy": ("", "PodSecurityPolicy:psp"),
    "rbac.authorization.k8s.io": ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    "resource.k8s.io": ("", "DeviceTaintRule"),
    "storage.k8s.io": ("", "VolumeAttributesClass:vac"),
}


def _known_resources() -> Iterator[Resource]:
    for group, scopes in _UNTYPED.items():
        for namespaced, entries in zip((True, False), scopes, strict=True):
            for name, *short_names in (entry.split(":") for entry in entries.split()):
                yield Resource(name, group, plural_of(name), namespaced, tuple(short_names))
    yield from (kind.resource for kind in KINDS.values())


# By what the store files them under: Kubernetes' own kinds, and the custom kinds that have a view.
KNOWN_RESOURCES = {resource.group_kind: resource for resource in _known_resources()}


def is_custom(group_kind: str) -> bool:
    """Whether a kind is not one of Kubernetes' own, with or without a view."""
    return group_kind not in KNOWN_RESOURCES or (group_kind in KINDS and KINDS[group_kind].custom)


def register_kinds(kinds: Iterable[Kind]) -> None:
    """Give more kinds a view, for the whole process. Objects that were read before keep none."""
    for kind in kinds:
        if KINDS.setdefault(kind.name, kind).view is not kind.view:
            raise ValueError(f"two kinds named {kind.name} cannot both have a view")
        KNOWN_RESOURCES[kind.name] = kind.resource
