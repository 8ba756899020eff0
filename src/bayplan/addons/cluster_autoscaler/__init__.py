"""The cluster autoscaler. docs/addons/cluster-autoscaler.md has the rules, and the platforms."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.cluster_autoscaler import names
from bayplan.addons.cluster_autoscaler.presence import is_program
from bayplan.addons.cluster_autoscaler.views import ClusterAutoscaler, MachineAutoscaler
from bayplan.objects.kinds import Kind
from bayplan.objects.meanings import Meanings, ProtectingAnnotation
from bayplan.objects.meta import Object
from bayplan.objects.reads import CONFIG_MAP, ConfigMaps, Need, Reads


def _extract(obj: Object) -> str | None:
    if obj.group_kind != CONFIG_MAP and not is_program(obj):
        return None
    from bayplan.addons.cluster_autoscaler.reading.extracts import extract

    return extract(obj)


ADDON = Addon(
    name="Cluster autoscaler",
    follows="cluster-autoscaler 1.34.0",
    kinds=(
        Kind(ClusterAutoscaler, "autoscaling.openshift.io/v1", "clusterautoscalers", False, custom=True),
        Kind(MachineAutoscaler, "autoscaling.openshift.io/v1beta1", "machineautoscalers", True, custom=True),
    ),
    reads=Reads(
        without_view=(
            *(
                Need.without_view(f"{names.CLUSTER_API}/v1beta1", kind, namespaced=True, optional=True)
                for kind in ("MachineDeployment", "MachineSet", "MachinePool")
            ),
            Need.without_view(f"{names.MACHINE_API}/v1beta1", "MachineSet", namespaced=True, optional=True),
        ),
        config_maps=(
            # An autoscaler that runs outside the cluster shows only in its status.
            ConfigMaps(usual_key=f"kube-system/{names.STATUS}"),
            ConfigMaps(usual_key=f"kube-system/{names.PRIORITIES}"),
            ConfigMaps(("ClusterAutoscaler",), lambda _: (f"{names.OPENSHIFT_NAMESPACE}/{names.STATUS}",)),
        ),
        annotations=names.ANNOTATIONS,
        secret_fields={"providerSpec": ("value",)},
        extract=_extract,
    ),
    meanings=Meanings(
        passing_taints=(names.TO_BE_DELETED, names.DELETION_CANDIDATE),
        node_protections=(ProtectingAnnotation(names.SCALE_DOWN_DISABLED),),
        pod_protections=(
            ProtectingAnnotation(names.SAFE_TO_EVICT, ("false", "on-completion"), on_node_bound_pods=False),
        ),
    ),
    behaviour_in="bayplan.addons.cluster_autoscaler.behaviour",
)
