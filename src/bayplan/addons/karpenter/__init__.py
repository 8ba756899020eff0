"""Karpenter, with its AWS and Azure providers. docs/addons/karpenter.md has the rules."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.karpenter import names
from bayplan.addons.karpenter.views import AKSNodeClass, EC2NodeClass, NodeClaim, NodeClass, NodePool
from bayplan.objects.kinds import Kind
from bayplan.objects.meanings import Meanings, ProtectingAnnotation
from bayplan.objects.meta import Object
from bayplan.objects.reads import Need, Reads

_POOL_FIELDS = {
    "spec": "template disruption limits weight",
    "spec.template.spec": "nodeClassRef requirements taints startupTaints expireAfter terminationGracePeriod",
}


def _optional(view: type[Object], api_version: str, plural: str) -> Kind:
    """A kind without which the nodes still show much."""
    return Kind(view, api_version, plural, False, custom=True, optional=True)


ADDON = Addon(
    name="Karpenter",
    follows="Karpenter 1.13",
    kinds=(
        Kind(NodePool, names.API_VERSION, "nodepools", False, custom=True, understood=_POOL_FIELDS),
        _optional(NodeClaim, names.API_VERSION, "nodeclaims"),
        _optional(EC2NodeClass, "karpenter.k8s.aws/v1", "ec2nodeclasses"),
        _optional(AKSNodeClass, "karpenter.azure.com/v1beta1", "aksnodeclasses"),
        _optional(NodeClass, "eks.amazonaws.com/v1", "nodeclasses"),
    ),
    reads=Reads(
        without_view=(Need.without_view("karpenter.sh/v1alpha5", "Provisioner", namespaced=False),),
        annotations=("karpenter.sh/do-not-consolidate", names.DO_NOT_DISRUPT, "karpenter.sh/do-not-evict"),
        # These are only compared. So is the hash of a node class, which covers user data and stays digested.
        checked_annotations=(names.POOL_HASH, names.POOL_HASH_VERSION),
        variables=names.SETTINGS,
        secret_fields={
            # A Provisioner's `provider` holds user data too.
            "spec": ("provider", "userData", "customData", "context", "tags"),
            "advancedNetworking": ("httpsProxy",),
            "certificateBundles": ("data",),
        },
    ),
    meanings=Meanings(
        pool_labels=(names.POOL_LABEL, names.PROVISIONER_LABEL),
        passing_taints=("karpenter.sh/disrupt",),
        reserved_taints=("karpenter.sh/",),
        node_protections=(
            ProtectingAnnotation(names.DO_NOT_DISRUPT),
            ProtectingAnnotation("karpenter.sh/do-not-consolidate"),
        ),
        pod_protections=(
            ProtectingAnnotation(names.DO_NOT_DISRUPT, timed=True),
            ProtectingAnnotation("karpenter.sh/do-not-evict"),
        ),
    ),
    behaviour_in="bayplan.addons.karpenter.behaviour",
)
