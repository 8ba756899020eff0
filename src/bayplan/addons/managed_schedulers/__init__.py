"""The further schedulers that managed control planes run. See docs/kubernetes/versions.md."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.managed_schedulers.views import SchedulerConfiguration
from bayplan.objects.kinds import Kind

ADDON = Addon(
    name="Managed schedulers",
    follows="the documentation of GKE and of AKS",
    kinds=(
        Kind(
            SchedulerConfiguration,
            "aks.azure.com/v1alpha1",
            "schedulerconfigurations",
            False,
            custom=True,
            optional=True,
        ),
    ),
    behaviour_in="bayplan.addons.managed_schedulers.behaviour",
)
