"""Argo CD's sync: which objects are an Application's, and its phases, waves, hooks and pruning."""

from __future__ import annotations

from bayplan.addons.addon import Addon
from bayplan.addons.argocd import names
from bayplan.objects.meanings import Meanings
from bayplan.objects.reads import Reads

ADDON = Addon(
    name="Argo CD",
    follows="3.5.1",
    reads=Reads(
        # A sync says for itself where a digest of one leaves it in doubt. On a pod, none does.
        checked_annotations=(
            *(names.TRACKING_ID, names.INSTALLATION_ID, names.SYNC_OPTIONS, names.SYNC_WAVE),
            *(names.HOOK, names.DELETE_POLICY, names.HELM_HOOK, names.HELM_WEIGHT, names.HELM_DELETE_POLICY),
        ),
        consulted=(names.APPLICATION,),
    ),
    meanings=Meanings(hooks=(names.HOOK,), waves=(names.SYNC_WAVE,)),
    behaviour_in="bayplan.addons.argocd.behaviour",
)
