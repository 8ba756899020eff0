"""The rules that say where a pod may run: affinity, spread, tolerations and taints."""

from __future__ import annotations

from functools import lru_cache

from bayplan.apiserver.validation.names import dns_label, label_value, qualified_name, spelling
from bayplan.apiserver.validation.problems import (
    HIDDEN,
    FieldError,
    Problems,
    duplicate,
    either,
    forbidden,
    invalid,
    one_of,
    positive,
    repeats,
    required,
    under,
)
from bayplan.apiserver.validation.selectors import (
    node_selector_problems,
    node_term_problems,
    selector_problems,
)
from bayplan.objects.nodes import Taint, Toleration
from bayplan.objects.pods import (
    NO_AFFINITY,
    Affinity,
    NodeAffinity,
    PodAffinity,
    PodAffinityTerm,
    TopologySpreadConstraint,
)
from bayplan.objects.selectors import LabelSelector
from bayplan.versions.admission import MERGES_SPREAD_LABEL_KEYS

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def affinity_problems(affinity: Affinity) -> Problems:
    if affinity.node_affinity != NO_AFFINITY.node_affinity:
        yield from under(_node_affinity(affinity.node_affinity), "nodeAffinity")
    for field, rules in (
        ("podAffinity", affinity.pod_affinity),
        ("podAntiAffinity", affinity.pod_anti_affinity),
    ):
        if rules.required or rules.preferred:
            yield from under(_pod_affinity(rules), field)


def _weight(weight: int, index: int) -> Problems:
    if not 1 <= weight <= 100:
        yield invalid(weight, "must be in the range 1-100", _PREFERRED, index, "weight")


def _node_affinity(rules: NodeAffinity) -> Problems:
    if rules.required is not None:
        yield from under(node_selector_problems(rules.required), _REQUIRED)
    for index, each in enumerate(rules.preferred):
        yield from _weight(each.weight, index)
        yield from under(node_term_problems(each.preference, any_value=True), _PREFERRED, index, "preference")


def _pod_affinity(rules: PodAffinity) -> Problems:
    for index, term in enumerate(rules.required):
        yield from under(_term(term), _REQUIRED, index)
    for index, each in enumerate(rules.preferred):
        yield from _weight(each.weight, index)
        yield from under(_term(each.pod_affinity_term), _PREFERRED, index, "podAffinityTerm")


def _term(term: PodAffinityTerm) -> Problems:
    yield from under(selector_problems(term.label_selector), "labelSelector")
    yield from under(selector_problems(term.namespace_selector), "namespaceSelector")
    for name in term.namespaces:
        yield from spelling(dns_label, name, "namespace")
    yield from _label_keys(term.label_selector, term.match_label_keys, term.mismatch_label_keys)
    if not term.topology_key:
        yield required("can not be empty", "topologyKey")
    yield from spelling(qualified_name, term.topology_key, "topologyKey")


def _label_keys(
    selector: LabelSelector | None, match: tuple[str, ...], mismatch: tuple[str, ...]
) -> Problems:
    for field, keys in ("matchLabelKeys", match), ("mismatchLabelKeys", mismatch):
        if keys and selector is None:
            yield forbidden("must not be specified when labelSelector is not set", field)
            continue
        for index, key in enumerate(keys):
            yield from spelling(qualified_name, key, field, index)
    positions = {key: index for index, key in enumerate(match)}
    # By now a pod's keys have been merged into its selector, so a clash shows as a repeat.
    selected = [rule.key for rule in selector.requirements] if selector and match else []
    for key in map(selected.__getitem__, repeats(selected)):
        if key in positions:
            yield invalid(key, "exists in both matchLabelKeys and labelSelector", positions[key])
    for index, key in enumerate(match):
        if key in mismatch:
            yield invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys", "matchLabelKeys", index)


def spread_problems(constraints: tuple[TopologySpreadConstraint, ...]) -> Problems:
    last = {(each.topology_key, each.when_unsatisfiable): index for index, each in enumerate(constraints)}
    for index, each in enumerate(constraints):
        yield from under(_constraint(each, last[each.topology_key, each.when_unsatisfiable] != index), index)


def _constraint(each: TopologySpreadConstraint, repeated: bool) -> Problems:
    action = each.when_unsatisfiable
    yield from positive(each.max_skew, "maxSkew")
    if not each.topology_key:
        yield required("can not be empty", "topologyKey")
    yield from one_of(action, ("DoNotSchedule", "ScheduleAnyway"), "whenUnsatisfiable")
    if repeated:
        yield duplicate(f"{{{each.topology_key}, {action}}}", "{topologyKey, whenUnsatisfiable}")
    yield from positive(each.min_domains, "minDomains")
    if each.min_domains is not None and action != "DoNotSchedule":
        rule = f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}"
        yield invalid(each.min_domains, rule, "minDomains")
    yield from one_of(each.node_affinity_policy, ("Honor", "Ignore"), "nodeAffinityPolicy")
    yield from one_of(each.node_taints_policy, ("Honor", "Ignore"), "nodeTaintsPolicy")
    selector, keys = each.label_selector, each.match_label_keys
    if keys:
        yield from either(
            MERGES_SPREAD_LABEL_KEYS, _label_keys(selector, keys, ()), _unmerged(selector, keys)
        )
    yield from under(selector_problems(each.label_selector), "labelSelector")


def _unmerged(selector: LabelSelector | None, keys: tuple[str, ...]) -> Problems:
    if selector is None:
        yield forbidden("must not be specified when labelSelector is not set", "matchLabelKeys")
    selected = {rule.key for rule in selector.requirements} if selector else ()
    for index, key in enumerate(keys):
        yield from spelling(qualified_name, key, "matchLabelKeys", index)
        if key in selected:
            yield invalid(key, "exists in both matchLabelKeys and labelSelector", "matchLabelKeys", index)


@lru_cache(maxsize=4096)
def toleration_problems(tolerations: tuple[Toleration, ...]) -> tuple[FieldError, ...]:
    return tuple(found for index, each in enumerate(tolerations) for found in under(_toleration(each), index))


def _toleration(each: Toleration) -> Problems:
    if each.key:
        yield from spelling(qualified_name, each.key, "key")
    elif each.operator != "Exists":
        rule = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
        yield invalid(each.operator, rule, "operator")
    if each.toleration_seconds is not None and each.effect != "NoExecute":
        yield invalid(each.effect, "effect must be 'NoExecute' when `tolerationSeconds` is set", "effect")
    yield from one_of(each.operator or "Equal", ("Equal", "Exists"), "operator")
    if each.operator == "Exists" and each.value:
        yield invalid(each.value, "value must be empty when `operator` is 'Exists'", "operator")
    elif each.operator in ("", "Equal") and (faults := label_value(each.value)):
        yield invalid(each.value, ";".join(faults), "operator")
    if each.effect:
        yield from one_of(each.effect, _EFFECTS, "effect")


def taint_problems(taints: tuple[Taint, ...]) -> Problems:
    repeated = set(repeats((taint.key, taint.effect) for taint in taints))
    for index, taint in enumerate(taints):
        yield from spelling(qualified_name, taint.key, index, "key")
        if faults := label_value(taint.value):
            yield invalid(taint.value, ";".join(faults), index, "value")
        if taint.effect:
            yield from one_of(taint.effect, _EFFECTS, index, "effect")
        else:
            yield required("", index, "effect")
        if index in repeated:
            yield duplicate(HIDDEN, index, detail="taints must be unique by key and effect pair")
