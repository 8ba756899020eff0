"""What a pod that fits nowhere waits for, as its filters tell it."""

from __future__ import annotations

from collections.abc import Hashable

from bayplan.objects.pods import Pod
from bayplan.scheduler.cache.domain_counts import Query
from bayplan.scheduler.framework import NODE_TAINTED, POD_CAME, POD_LEFT, FixedFilter
from bayplan.scheduler.plugins.default_preemption import DefaultPreemption
from bayplan.scheduler.plugins.dynamic_resources import DynamicResources
from bayplan.scheduler.plugins.node_resources_fit import Fit
from bayplan.scheduler.profile import Profile
from bayplan.scheduler.shape import Shape
from bayplan.scheduler.sleepers import Hope, Standing


def has_only_built_in_post_filters(profile: Profile) -> bool:
    return all(isinstance(each, DefaultPreemption | DynamicResources) for each in profile.post_filters)


def hope_of(pod: Pod, shape: Shape) -> Hope | None:
    """For a pod whose attempt has just failed, and has left its nomination as it was.

    None if one of its plugins cannot tell. It is then tried after each change in their `wakes_on`.
    """
    post_filters, table = shape.profile.post_filters, shape.cluster.nodes
    if shape.unfit or not has_only_built_in_post_filters(shape.profile):
        return None
    # A pod that keeps its nomination waits for its victims, and takes no others meanwhile.
    nominated = table.rows.get(pod.status.nominated_node_name)
    may_preempt = nominated is None and pod.spec.preemption_policy != "Never"
    preempts = may_preempt and any(isinstance(each, DefaultPreemption) for each in post_filters)
    nodes = table.everywhere if shape.fixed is None else shape.fixed
    wanted: dict[str, int] = {}
    cues: dict[Hashable, None] = {} if nominated is None else {nominated: None}
    for plugin, each in shape.filters:
        if plugin.wakes_on is None:
            return None
        cues |= dict.fromkeys(plugin.wakes_on)
        if type(each) is Fit:
            wanted = each.wanted
        elif isinstance(each, FixedFilter):
            continue
        elif each.counted is None:
            return None
        elif not each.node_local:
            passes = each.passes(slice(None))
            if preempts and (swayed := each.swayed(pod.priority)):
                passes = passes.copy()
                passes[swayed] = True
            nodes = nodes & passes
            cues |= dict.fromkeys((*each.counted, *([NODE_TAINTED] if each.honours_taints else ())))
    queries = tuple(each for each in cues if isinstance(each, Query))
    others = tuple(each for each in cues if not isinstance(each, Query) and each not in (POD_LEFT, POD_CAME))
    return Hope(wanted, Standing(pod.priority, preempts), nodes, queries, others)
