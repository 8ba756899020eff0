"""Refusals of a workload's pods that a dump records, and whose cause bayplan may not see or play.

One stands until the question removes its cause. If the question alters something that may be the cause, the
refusal is uncertain. It also bears on a Deployment's other ReplicaSets, and on any workload that shares its
cause.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from bayplan.apiserver import ApiServer, Refusal
from bayplan.apiserver.admission.critical_pods_quota import QUOTA_NAME, lacks_a_quota
from bayplan.apiserver.admission.pod_security import levels
from bayplan.apiserver.admission.service_account import ACCOUNT, account_in, account_used_by
from bayplan.apiserver.admission.webhooks.backends import Backends
from bayplan.apiserver.admission.webhooks.request import Request, is_called
from bayplan.apiserver.discovery import BINDING, POLICY
from bayplan.apiserver.documents import field_at, stored_template
from bayplan.apiserver.doubts import Rebuttable
from bayplan.controllers.workloads.owners import children, controlled_pods
from bayplan.objects.codec import convert, document_of
from bayplan.objects.meta import Document, Object, Time, find_condition
from bayplan.objects.pods import Pod
from bayplan.objects.policy import (
    LimitRange,
    MutatingWebhook,
    MutatingWebhookConfiguration,
    Namespace,
    ResourceQuota,
)
from bayplan.objects.workloads import (
    DaemonSet,
    Deployment,
    Job,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from bayplan.store import Store

REASON = "Recorded"

Fate = Literal["stands", "uncertain", "lifted"]

_EVENT = "Event."
_GROUP = "admissionregistration.k8s.io"
_CONFIGURATIONS = MutatingWebhookConfiguration.__name__, f"ValidatingWebhookConfiguration.{_GROUP}"
_POLICIES = (
    *_CONFIGURATIONS,
    f"ValidatingAdmissionPolicy.{_GROUP}",
    f"ValidatingAdmissionPolicyBinding.{_GROUP}",
)
_MISSING_ACCOUNT = re.compile(r'serviceaccount "([^"]+)" not found')
_FAILING_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')
# The keys that only tell one revision from the next, as after a restart.
_OF_A_REVISION = re.compile(r"restartedAt$|checksum|-hash$|-sha$")
_VIOLATED = re.compile(r'violates PodSecurity "(baseline|restricted):(latest|v1\.\d{1,9})"')
_UNCOVERED = "insufficient quota to match these scopes: [{PriorityClass In [system-"


class Record(NamedTuple):
    # The ReplicaSet or other controller that was refused, as it was loaded.
    owner: Object
    # The API server's words. Empty where only the counts in a status show that pods were not made.
    message: str
    # Whose it is, to the controller in question: its own or its forerunner's, that of a later ReplicaSet
    # of its Deployment, or another workload's.
    whose: Literal["own", "sibling", "other"] = "own"


class _Comparison(NamedTuple):
    """A namespace and a pod template, as the dump has them and as they are now."""

    pod: Pod
    stores: tuple[Store, Store]
    templates: tuple[Document, Document]

    @property
    def namespace(self) -> str:
        return self.pod.metadata.namespace

    def objects(self, kind: str, key: str) -> list[Object | None]:
        return [store.find(kind, key) for store in self.stores]

    def changed(self, *kinds: str) -> bool:
        """Whether an object of these kinds came, went or was edited, in the namespace or outside any."""
        then, now = (
            {
                obj.identity: obj.origin
                for kind in kinds
                for obj in store.of_kind(kind)
                if obj.metadata.namespace in ("", self.namespace)
                and (kind != "Namespace" or obj.key == self.namespace)
            }
            for store in self.stores
        )
        return then != now


_shared: WeakKeyDictionary[Store, tuple[Record, ...]] = WeakKeyDictionary()


def shared_records(dump: Store) -> tuple[Record, ...]:
    """Those whose cause is not in the workload: an account, a namespace's rule, or a webhook that is down."""
    if dump not in _shared:
        kinds: tuple[type[Object], ...] = ReplicaSet, ReplicationController
        if dump.of_kind(_EVENT):
            kinds += DaemonSet, StatefulSet, Job
        records = filter(None, (_own_record(dump, owner) for kind in kinds for owner in dump.all(kind)))
        _shared[dump] = tuple(each._replace(whose="other") for each in records if _is_shared(each, dump))
    return _shared[dump]


def _is_shared(record: Record, dump: Store) -> bool:
    """A record outlives its cause while the controller backs off. A later pod shows that the cause went."""
    namespace = record.owner.metadata.namespace
    if found := _MISSING_ACCOUNT.search(record.message):
        later = _pods_since(record, dump)
        return not any(
            pod.metadata.namespace == namespace and account_used_by(pod) == found[1] for pod in later
        )
    if found := _FAILING_WEBHOOK.search(record.message):
        webhooks = _webhooks(dump, found[1])
        return not any(
            _is_sent(pod, webhooks, dump) if webhooks else pod.metadata.namespace == namespace
            for pod in _pods_since(record, dump)
        )
    # No object may show these rules: the API server's configuration can set a level, and limits quotas.
    is_unlabelled = _level(dump, namespace) is None
    return _UNCOVERED in record.message or (is_unlabelled and _VIOLATED.search(record.message) is not None)


def _level(store: Store, name: str) -> str | None:
    namespace = store.get(Namespace, name)
    return namespace.metadata.labels.get(levels.ENFORCE) if namespace else None


def _pods_since(record: Record, dump: Store) -> Iterator[Pod]:
    owner = record.owner
    since: Time | None = owner.metadata.creation_timestamp
    if isinstance(owner, ReplicaSet | ReplicationController):
        condition = find_condition(owner.status.conditions, "ReplicaFailure")
        since = condition.last_transition_time if condition else None
    for pod in dump.all(Pod):
        if since and (made := pod.metadata.creation_timestamp) and made > since:
            yield pod


_of_owners: WeakKeyDictionary[Store, dict[Hashable, tuple[Record, ...]]] = WeakKeyDictionary()


def all_records_for(owner: Object, dump: Store) -> tuple[Record, ...]:
    """`records_for` with the shared ones. It reads only the dump, so all runs share the work."""
    known, meta = _of_owners.get(dump), owner.metadata
    if known is None:
        known = _of_owners[dump] = {}
    key = owner.kind, meta.namespace, meta.name, meta.uid, meta.controller
    if (found := known.get(key)) is None:
        found = records_for(owner, dump, shared_records(dump))
        if owner.from_cluster:
            known[key] = found
    return found


def records_for(owner: Object, dump: Store, shared: Iterable[Record]) -> tuple[Record, ...]:
    """Those that may bear on a controller's new pods: its workload's, and then the `shared` ones."""
    loaded = dump.find(*owner.identity)
    is_loaded = loaded is not None and loaded.metadata.uid == owner.metadata.uid
    record = _own_record(dump, loaded) if loaded and is_loaded else None
    parent = dump.owner(owner, owner.metadata.controller)
    if record is None and isinstance(parent, Deployment) and (record := _of_deployment(dump, parent)):
        record = record._replace(whose="sibling" if is_loaded else "own")
    others = (
        each
        for each in shared
        if each.owner.metadata.namespace == owner.metadata.namespace or _FAILING_WEBHOOK.search(each.message)
    )
    return (record, *others) if record else tuple(others)


def _own_record(store: Store, owner: Object) -> Record | None:
    if isinstance(owner, ReplicaSet | ReplicationController):
        message = _failure(owner) if owner.status.replicas < owner.spec.replicas else ""
        return Record(owner, message) if message else None
    return Record(owner, _last_event(store, owner)) if _never_made(store, owner) > 0 else None


def _of_deployment(store: Store, deployment: Deployment) -> Record | None:
    """That of one of its ReplicaSets, or the copy in its own status if the dump lacks those."""
    if deployment.metadata.uid not in _owners_of_failing_sets(store) and not _failure(deployment):
        return None
    sets = children(store, deployment, ReplicaSet)
    found = next(filter(None, (_own_record(store, each) for each in reversed(sets))), None)
    message = "" if sets else _failure(deployment)
    return found or (Record(deployment, message) if message else None)


_failing: WeakKeyDictionary[Store, set[str]] = WeakKeyDictionary()


def _owners_of_failing_sets(dump: Store) -> set[str]:
    """Their uids."""
    if (found := _failing.get(dump)) is None:
        sets = (each for each in dump.all(ReplicaSet) if each.status.conditions and _failure(each))
        found = _failing[dump] = {owner.uid for each in sets for owner in each.metadata.owner_references}
    return found


def _failure(owner: Deployment | ReplicaSet | ReplicationController) -> str:
    condition = find_condition(owner.status.conditions, "ReplicaFailure")
    is_failing = condition is not None and condition.status == "True" and condition.reason != "FailedDelete"
    return condition.message if condition and is_failing else ""


def _never_made(store: Store, owner: Object) -> int:
    """The pods that its controller would have made at once. These kinds have no condition for a refusal."""
    if not isinstance(owner, DaemonSet | StatefulSet | Job) or owner.terminating:
        return 0
    pods = controlled_pods(store, owner)
    if isinstance(owner, Job):
        status, spec = owner.status, owner.spec
        untouched = not (pods or status.active or status.succeeded or status.failed or status.conditions)
        is_due = status.start_time is not None and not spec.suspend and not spec.managed_by
        return min(spec.parallelism or 0, spec.completions or 1) if untouched and is_due else 0
    is_observed = 0 < owner.metadata.generation <= owner.status.observed_generation
    if not is_observed or not all(pod.active for pod in pods):
        return 0
    if isinstance(owner, DaemonSet):
        return owner.status.desired_number_scheduled - max(owner.status.current_number_scheduled, len(pods))
    made = max(owner.status.replicas, len(pods))
    waits = owner.spec.pod_management_policy != "Parallel" and owner.status.available_replicas < made
    return 0 if waits else owner.spec.replicas - made


def _last_event(store: Store, owner: Object) -> str:
    events = (document_of(each) for each in store.of_kind(_EVENT))
    found = [
        (str(each.get("lastTimestamp")), str(each.get("message")))
        for each in events
        if each.get("reason") == "FailedCreate"
        and field_at(each, "involvedObject", "uid") == owner.metadata.uid
    ]
    return max(found)[1].removeprefix("Error creating: ") if found else ""


def refusal_by(
    records: Iterable[Record], owner: Object, pod: Pod, admitted: Pod, api: ApiServer
) -> Refusal | None:
    """What the records mean for a new pod of `owner`, as it is sent and as admission would let it in.

    A refusal that stands comes before one that is uncertain.
    """
    template, refusals = _template(owner), []
    for record in records:
        comparison = _Comparison(pod, (api.dump, api.store), (_template(record.owner), template))
        refusal = Refusal(record.message, REASON, _causes(record))
        if found := _VIOLATED.search(record.message):
            fate, played = _pod_security(comparison, levels.Standard(*found.groups()), record, admitted, api)
            if played is not None:
                is_same = comparison.templates[0] == template
                refusal = replace(played, message=record.message, reason=REASON) if is_same else played
        else:
            fate = _fate(record, comparison)
        if fate != "lifted":
            uncertain = fate == "uncertain" or (record.whose == "own" and _sibling_is_in_doubt(owner, api))
            refusals.append(replace(refusal, uncertain=uncertain))
    return min(refusals, key=lambda each: (each.uncertain, not each.message), default=None)


def confirmed(records: Iterable[Record], played: Refusal) -> Refusal:
    """A refusal by Pod Security is beyond doubt where the cluster reports the very same violations."""
    violated = played.message.partition(" is forbidden: ")[2]
    for record in records:
        if isinstance(played, Rebuttable) and record.whose != "other" and record.message.endswith(violated):
            return replace(played, message=record.message, reason=REASON, unless=None)
    return played


def _causes(record: Record) -> tuple[str, ...]:
    """What is missing, for a fix to make."""
    namespace = record.owner.metadata.namespace
    if found := _MISSING_ACCOUNT.search(record.message):
        return (f"ServiceAccount/{namespace}/{found[1]}",)
    return (f"ResourceQuota/{namespace}/{QUOTA_NAME}",) if _UNCOVERED in record.message else ()


def _sibling_is_in_doubt(owner: Object, api: ApiServer) -> bool:
    """A Deployment reports one refusal for all the pods that it lacks, so that one bears the doubt."""
    parent = api.store.owner(owner, owner.metadata.controller)
    if not isinstance(parent, Deployment):
        return False
    siblings = (each for each in children(api.store, parent, ReplicaSet) if each.key != owner.key)
    refusals = filter(None, (api.failed_creates.get(each.ref) for each in siblings))
    return any(each.reason == REASON and each.uncertain for each in refusals)


def _fate(record: Record, comparison: _Comparison) -> Fate:
    if not record.message:
        return _of_an_untold_cause(comparison)
    if found := _MISSING_ACCOUNT.search(record.message):
        return _missing_account(comparison, found[1])
    if found := _FAILING_WEBHOOK.search(record.message):
        return _failing_webhook(comparison, found[1], record)
    if _UNCOVERED in record.message:
        return "stands" if lacks_a_quota(comparison.pod, comparison.stores[1]) else "lifted"
    causes = ((judge, found[1]) for pattern, judge in _CAUSES if (found := pattern.search(record.message)))
    judge, name = next(causes, (_of_any_cause, ""))
    fate = judge(comparison, name)
    if record.whose == "sibling" and fate == "uncertain" and _names_what_is_gone(record.message, comparison):
        return "lifted"
    # An older ReplicaSet's pod may take the room in a quota that its own evicted pod has left.
    return "uncertain" if record.whose == "sibling" and judge is _quota and fate == "stands" else fate


def _names_what_is_gone(message: str, comparison: _Comparison) -> bool:
    """Whether the reason given quotes a field or a value that only the refused template has."""
    reason = re.split(r"denied (?:the )?request", message)[-1]
    said, then, now = (
        set(re.findall(r"\w{3,}", text)) for text in (reason, *map(json.dumps, comparison.templates))
    )
    return bool(said & (then - now))


def _template(owner: Object) -> Document:
    found = field_at(document_of(owner), "spec", "template")
    template = stored_template(found if isinstance(found, dict) else {}, by_value=True)
    marks = {
        name: {
            k: v
            for k, v in (field_at(template, "metadata", name) or {}).items()
            if not _OF_A_REVISION.search(k)
        }
        for name in ("labels", "annotations")
    }
    return marks | {"spec": template.get("spec") or {}}


def _missing_account(comparison: _Comparison, name: str) -> Fate:
    exists = comparison.objects(ACCOUNT, f"{comparison.namespace}/{name}")[1] is not None
    return "lifted" if exists or account_in(comparison.templates[1]["spec"]) != name else "stands"


def _webhooks(store: Store, name: str) -> list[tuple[Object, MutatingWebhook]]:
    """Those of that name, each with its configuration. A validating one chooses its requests alike."""
    found = []
    for configuration in (each for kind in _CONFIGURATIONS for each in store.of_kind(kind)):
        try:
            webhooks = convert(document_of(configuration).get("webhooks") or (), tuple[MutatingWebhook, ...])
        except msgspec.ValidationError:
            continue
        found += [(configuration, each) for each in webhooks if each.name == name]
    return found


def _is_sent(pod: Pod, webhooks: list[tuple[Object, MutatingWebhook]], store: Store) -> bool:
    return any(is_called(webhook, Request(pod), store) for _, webhook in webhooks)


def _failing_webhook(comparison: _Comparison, name: str, record: Record) -> Fate:
    then, now = (_webhooks(store, name) for store in comparison.stores)
    if not then and record.whose == "other":
        return "uncertain" if record.owner.metadata.namespace == comparison.namespace else "lifted"
    if not then:
        return _of_any_cause(comparison)
    if not _is_sent(comparison.pod, now, comparison.stores[1]):
        return "lifted"
    dump, services = comparison.stores[0], (each.client_config.service for _, each in then)
    # Where the dump shows why the webhook is down, admission plays that, and so sees it come back.
    if any(
        each and dump.gaps.was_read("Pod", each.namespace) and Backends(dump).fault(each) for each in services
    ):
        return "lifted"
    return "stands" if [each.origin for each, _ in then] == [each.origin for each, _ in now] else "uncertain"


def _denying_webhook(comparison: _Comparison, name: str) -> Fate:
    then, now = (_webhooks(store, name) for store in comparison.stores)
    if then and not _is_sent(comparison.pod, now, comparison.stores[1]):
        return "lifted"
    return _of_any_cause(comparison)


def _pod_security(
    comparison: _Comparison, standard: levels.Standard, record: Record, admitted: Pod, api: ApiServer
) -> tuple[Fate, Refusal | None]:
    """For a pod that passes the level of its namespace's label, if there is one."""
    from bayplan.apiserver.admission.pod_security.checks import violations
    from bayplan.apiserver.admission.pod_security.enforcement import refusal_under

    then, now = (_level(store, comparison.namespace) for store in comparison.stores)
    if now == "privileged" or (then is not None and now is None):
        return "lifted", None
    # Without a label, the record is all that shows the level.
    if now is None and (played := refusal_under(standard, admitted, api.store, api.release)):
        return "stands", played
    refused = comparison.templates[0]
    if record.whose == "other" or violations(refused["spec"], refused["annotations"], standard, api.release):
        return "lifted", None
    # The template was not at fault, so a webhook was, which may have added what no running pod shows.
    before, after = (
        (each["labels"], each["annotations"], _only(each["spec"], ("securityContext",)))
        for each in comparison.templates
    )
    is_same = before == after and now in (None, standard.level) and not comparison.changed(*_POLICIES)
    return "stands" if is_same else "uncertain", None


def _quota(comparison: _Comparison, name: str) -> Fate:
    if any(comparison.objects("ResourceQuota", f"{comparison.namespace}/{name}")):
        # The quota itself is played.
        return "lifted"
    before, after = (_only(each["spec"], ("resources", "priorityClassName")) for each in comparison.templates)
    return "stands" if before == after else "uncertain"


def _limit_range(comparison: _Comparison, _bound: str) -> Fate:
    if any(store.in_namespace(LimitRange, comparison.namespace) for store in comparison.stores):
        return "lifted"
    before, after = (_only(each["spec"], ("resources",)) for each in comparison.templates)
    return "stands" if before == after else "uncertain"


def _played(_comparison: _Comparison, _name: str) -> Fate:
    """Admission refuses the pod by itself for as long as the class is missing."""
    return "lifted"


def _of_an_untold_cause(comparison: _Comparison) -> Fate:
    """Where only a status counts the missing pods, an account that others are refused for is the cause."""
    account, dump = account_in(comparison.templates[0]["spec"]), comparison.stores[0]
    then, now = comparison.objects(ACCOUNT, f"{comparison.namespace}/{account}")
    records = (_own_record(dump, each) for each in dump.in_namespace(ReplicaSet, comparison.namespace))
    if (
        now
        and not then
        and any(account in _MISSING_ACCOUNT.findall(each.message) for each in records if each)
    ):
        return "lifted"
    return _of_any_cause(comparison)


def _policy(comparison: _Comparison, binding: str) -> Fate:
    """Where the input has the policy and its binding, they are played on whatever the question alters."""
    bound = comparison.objects(BINDING, binding)[0]
    name = field_at(document_of(bound), "spec", "policyName") if bound else None
    is_played = comparison.objects(POLICY, str(name))[0] is not None
    fate = _of_any_cause(comparison)
    parameters = field_at(document_of(bound), "spec", "paramRef") if bound else None
    return "lifted" if is_played and (fate == "uncertain" or parameters) else fate


def _of_any_cause(comparison: _Comparison, _name: str = "") -> Fate:
    same = comparison.templates[0] == comparison.templates[1]
    kinds = *_POLICIES, ACCOUNT, *[kind.__name__ for kind in (Namespace, LimitRange, ResourceQuota)]
    return "stands" if same and not comparison.changed(*kinds) else "uncertain"


def _only(spec: Document, fields: tuple[str, ...]) -> list[Any]:
    holders = [spec, *spec.get("initContainers", ()), *spec.get("containers", ())]
    return [[holder.get(name) for name in fields] for holder in holders if isinstance(holder, dict)]


# Upstream's words for a cause that lies in the workload, and what becomes of it.
_CAUSES: tuple[tuple[re.Pattern[str], Callable[[_Comparison, str], Fate]], ...] = (
    (re.compile(r"ValidatingAdmissionPolicy '[^']+' with binding '([^']+)' denied"), _policy),
    (re.compile(r'admission webhook "([^"]+)" denied'), _denying_webhook),
    (re.compile(r"(?:exceeded|failed|status unknown for) quota: ([^\s,:]+)"), _quota),
    (re.compile(r"(usage|ratio) per (?:Container|Pod) is"), _limit_range),
    (re.compile(r"no PriorityClass with name (\S+) was found"), _played),
    (re.compile(r'RuntimeClass "([^"]+)" not found'), _played),
)
