"""Istio: the sidecars that it injects, and the Gateways that it deploys. See docs/addons/istio.md."""

from __future__ import annotations

from collections.abc import Iterator

from bayplan.addons.addon import Addon
from bayplan.addons.istio.names import CLASS_DEFAULTS_LABEL, INJECTOR_CONFIG, REVISION
from bayplan.addons.istio.views import Gateway, GatewayClass
from bayplan.objects.kinds import Kind
from bayplan.objects.meta import Document
from bayplan.objects.reads import CONFIG_MAP, ConfigMaps, Reads

_API_VERSION = "gateway.networking.k8s.io/v1"


def _parameters_of(gateway: Document) -> Iterator[str]:
    match gateway:
        case {"spec": {"infrastructure": {"parametersRef": {"kind": "ConfigMap", "name": str(name)}}}}:
            yield f"{gateway['metadata'].get('namespace') or ''}/{name}".lstrip("/")


def _injector_shown_by(user: Document) -> Iterator[str]:
    """The injector's ConfigMap for the revision that a webhook configuration or a Gateway shows."""
    meta = user["metadata"]
    if revision := (meta.get("labels") or {}).get(REVISION):
        yield INJECTOR_CONFIG if revision == "default" else f"{INJECTOR_CONFIG}-{revision}"
    elif "istio" in str(meta.get("name")) or "istio" in str((user.get("spec") or {}).get("gatewayClassName")):
        yield INJECTOR_CONFIG


ADDON = Addon(
    name="Istio",
    follows="Istio 1.28",
    kinds=(
        Kind(
            Gateway,
            _API_VERSION,
            "gateways",
            True,
            "gtw",
            custom=True,
            depends_on=("GatewayClass", CONFIG_MAP),
        ),
        Kind(GatewayClass, _API_VERSION, "gatewayclasses", False, "gc", custom=True),
    ),
    reads=Reads(
        config_maps=(
            ConfigMaps(("Gateway",), _parameters_of, label=CLASS_DEFAULTS_LABEL),
            ConfigMaps(
                ("Gateway", "MutatingWebhookConfiguration"), _injector_shown_by, usual_key=INJECTOR_CONFIG
            ),
        ),
        annotations=(
            "gateway.istio.io/name-override",
            "inject.istio.io/templates",
            "istio.io/rev",
            "networking.istio.io/service-type",
            "sidecar.istio.io/inject",
            "sidecar.istio.io/interceptionMode",
            "sidecar.istio.io/nativeSidecar",
            "sidecar.istio.io/proxyCPU",
            "sidecar.istio.io/proxyCPULimit",
            "sidecar.istio.io/proxyImage",
            "sidecar.istio.io/proxyMemory",
            "sidecar.istio.io/proxyMemoryLimit",
        ),
        checked_annotations=(
            "prometheus.istio.io/merge-metrics",
            "readiness.status.sidecar.istio.io/failureThreshold",
            "readiness.status.sidecar.istio.io/initialDelaySeconds",
            "readiness.status.sidecar.istio.io/periodSeconds",
            "status.sidecar.istio.io/port",
            "traffic.sidecar.istio.io/excludeInboundPorts",
            "traffic.sidecar.istio.io/excludeOutboundIPRanges",
            "traffic.sidecar.istio.io/excludeOutboundPorts",
            "traffic.sidecar.istio.io/includeInboundPorts",
            "traffic.sidecar.istio.io/includeOutboundIPRanges",
        ),
        secret_fields={"spec": ("description",)},
    ),
    behaviour_in="bayplan.addons.istio.behaviour",
)
