"""What one of the scheduler's plugins says of a pod, without a judgement of every node by every plugin."""

from __future__ import annotations

from bayplan.objects.pods import Pod
from bayplan.scheduler.framework import Filter
from bayplan.scheduler.scheduler import Scheduler


def filter_for(scheduler: Scheduler, pod: Pod, plugin: str) -> Filter | None:
    """None if the plugin has nothing against any one node, or the pod's profile lacks it."""
    profile = scheduler.config.profiles.get(pod.spec.scheduler_name)
    for step in profile.filters if profile else ():
        if step.filters and step.plugin.name == plugin:
            scheduler.cluster.refresh()
            prepared = step.plugin.pre_filter(pod, scheduler.cluster)
            return prepared if isinstance(prepared, Filter) else None
    return None
