"""What an answer takes for granted. Only the assumptions that bear on the run are named."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from bayplan.controllers.cluster.nodelifecycle import grace_seconds
from bayplan.controllers.workloads.kinds import WORKLOAD_KINDS
from bayplan.findings.assessment import Assessment
from bayplan.findings.autoscaled import autoscaler_assumptions
from bayplan.findings.checks import checks_of
from bayplan.findings.shutdown import shutdown_assumptions
from bayplan.findings.skew import skew_assumptions
from bayplan.findings.unknowns.pod_autoscalers import rescaling_assumptions
from bayplan.findings.unknowns.webhooks import calls_for_written, calls_in, webhook_assumptions
from bayplan.kubelet import JOB_SECONDS, STARTUP_SECONDS, Kubelet
from bayplan.objects.meta import Object
from bayplan.objects.nodes import Node
from bayplan.objects.policy import PodDisruptionBudget
from bayplan.objects.reads import SECRET
from bayplan.objects.storage import PersistentVolumeClaim
from bayplan.objects.workloads import CronJob, Job
from bayplan.results.problems import Code
from bayplan.simulation.clients.drain import NODE_SECONDS
from bayplan.simulation.nodes.reboot import BETWEEN_REBOOTS_S, REBOOT_SECONDS
from bayplan.simulation.question import Change, Drain
from bayplan.simulation.run import Run
from bayplan.simulation.subjects import WorkloadStatus, current, status_of
from bayplan.store import Store
from bayplan.unknowns import Aside, Cause, Timing, Topic
from bayplan.wording import agree, count, duration, listing

_LONG_GRACE_S = 300
_NO_BUDGET = "The input has no PodDisruptionBudget, so the cluster is assumed to have none."
_TIMED = (Code.JOB_FAILED, Code.HOOK_UNFINISHED, Code.DEADLINE_EXCEEDED, Code.GRACE_CUT_SHORT)


def assumptions(assessment: Assessment) -> Iterator[str]:
    return (sentence for _, sentences in assumptions_by_topic(assessment) for sentence in sentences)


def assumptions_by_topic(assessment: Assessment) -> Iterator[tuple[Topic, Iterable[str]]]:
    """As sentences: about shipping, then time, then workloads, then the cluster."""
    run, checks = assessment.run, checks_of(assessment.run.world)
    is_first_rest = run is assessment.baseline.run
    statuses = assessment.moved_at_first if is_first_rest else list(assessment.statuses.values())
    yield Topic.SHIPPING, dict.fromkeys(sentence for each in run.shipments for sentence in each.assumptions)
    if run.question.change is not None:
        yield Topic.SHIPPING, run.question.change.delivery.assumptions
    yield Topic.TIME, map(Timing, _about_time(run))
    for check in checks:
        yield Topic.ADDON_WORKLOADS, check.workload_assumptions(run, statuses)
    yield Topic.LOAD, rescaling_assumptions(run, statuses)
    yield Topic.PARTIAL_DUMP, _about_a_partial_dump(statuses, assessment.baseline.unseen)
    yield Topic.HELD_ROLLOUTS, _about_held_rollouts(run, statuses)
    yield Topic.GANGS, gang_assumptions(run)
    if run.outage is not None:
        grace = duration(grace_seconds(run.world.api.release))
        yield Topic.OUTAGE, [f"The control plane stays up, and notices a dead node after {grace}."]
    yield Topic.OUTAGE, shutdown_assumptions(run)
    if run.world.autoscalers:
        yield Topic.NODE_AUTOSCALERS, autoscaler_assumptions(run, assessment.builder.sorted()[1])
    for check in checks:
        yield Topic.ADDONS, check.assumptions(run, assessment.builder.sorted()[1])
    calls = calls_for_written(run) if is_first_rest else calls_in(run)
    yield Topic.WEBHOOKS, webhook_assumptions(calls, run.world.store)
    yield Topic.BUDGETS, _about_a_majority(assessment)
    if isinstance(drain := assessment.question.action, Drain):
        if not drain.options.disable_eviction and _is_silent_on_budgets(run.world.store):
            yield Topic.BUDGETS, [_NO_BUDGET]
        yield Topic.DRAIN, _about_a_drain(run, drain)
        yield Topic.BUDGETS, _about_budgets(run)
        yield Topic.VERSION_SKEW, skew_assumptions(run)
    yield Topic.DISKS, _about_disks(run)
    yield Topic.CONFIGS, _about_configs(run)
    yield Topic.ADMISSION, _about_admitted(run)


def asides_among(sentences: Iterable[str], assessment: Assessment) -> frozenset[str]:
    """Those on which the verdict does not hang."""
    question, (_, problems) = assessment.question, assessment.builder.sorted()
    has_timeout = isinstance(question.action, Drain) and question.action.options.timeout
    # How fast pods come and go decides a dip, and whether a limit is met.
    is_timed = question.strict or question.floors or has_timeout or any(it.code in _TIMED for it in problems)
    asides = (each for each in sentences if isinstance(each, Aside))
    return frozenset(str(each) for each in asides if not (is_timed and isinstance(each, Timing)))


def _about_time(run: Run) -> Iterator[str]:
    reasons, seed = {event.reason for event in run.events}, run.question.seed
    if "Started" in reasons:
        varied = f" Seed {seed} varies that by up to half." if seed else ""
        default = duration(STARTUP_SECONDS)
        yield f"A new pod turns ready as fast as its siblings did, or else in {default}.{varied}"
    if "Killing" in reasons:
        yield f"A pod that is told to stop takes its whole grace period{_longest_grace(run)}."
    if "Started" in reasons and any(
        isinstance(each, Job | CronJob) for each in run.journal.workloads.values()
    ):
        yield f"A new Job pod succeeds as fast as its siblings did, or else in {duration(JOB_SECONDS)}."


def _longest_grace(run: Run) -> str:
    """A clause on the grace period that is long enough to account for the answer's time, if there is one."""
    ended = (run.journal.last[uid] for uid in run.journal.gone)
    pod = max(ended, key=lambda pod: pod.spec.termination_grace_period_seconds, default=None)
    action = run.question.action
    is_overridden = isinstance(action, Drain) and action.options.grace_period >= 0
    if pod is None or is_overridden or pod.spec.termination_grace_period_seconds < _LONG_GRACE_S:
        return ""
    grace = duration(pod.spec.termination_grace_period_seconds)
    return f", which is {grace} for {run.journal.subject(pod).ref}"


def _about_a_partial_dump(
    touched: Sequence[WorkloadStatus], unseen: Sequence[WorkloadStatus]
) -> Iterator[str]:
    if inferred := sorted(each.subject.ref for each in touched if each.progress.inferred):
        yield f"The input lacks {listing(inferred)}; replicas and template are inferred from the pods."
    if refs := [each.subject.ref for each in unseen]:
        yield f"The input lacks pods of {listing(refs)}; they count as ready, and hold no room."


def _about_held_rollouts(run: Run, statuses: Sequence[WorkloadStatus]) -> Iterator[str]:
    for each in statuses:
        if each.keeps_old_pods:
            yield _about_kept_pods(run, each)
        elif each.progress.held and each.progress.held != "invalid":
            yield f"{each.subject.ref} is held back on purpose ({each.progress.held})."


def _about_kept_pods(run: Run, status: WorkloadStatus) -> str:
    """For a kind with no rollout. Whether the new template fits would show only later, so that is tried."""
    workload, state = status
    text = (
        f"The operator replaces no pod of {workload.ref}, so {count(state.old, 'pod')}"
        f" {agree(state.old, 'keeps', 'keep')} the old template, and the change reaches only pods made later."
    )
    if state.unseen or state.short or state.unknown or run.question.action is not None:
        return text
    outdated = WORKLOAD_KINDS[type(workload)].outdated(run.world, workload)
    trial = run.what_if(Change(deletes=tuple(each.ref for each in outdated)))
    after = current(trial.world.store, workload)
    if after is None or not trial.at_rest:
        return text
    ready = status_of(trial.world, after).progress.ready
    some = f"{'only ' if ready < state.desired else ''}{ready:,} of {count(state.desired, 'pod')}"
    return f"{text} When they were made anew on the side, {some} turned ready."


def gang_assumptions(run: Run) -> Iterator[str]:
    if (gangs := run.world.scheduler.gangs) and gangs.assumed:
        yield "There is a PodGroup, so the cluster is assumed to run the coscheduling plugin."


def _about_a_majority(assessment: Assessment) -> Iterator[str]:
    """A budget that the input lacks might not allow what only warns. A drain says so in any case."""
    run, floors = assessment.run, dict(assessment.question.floors)
    problems = assessment.builder.sorted()[1] if run.outage else ()
    by_design = any(each.is_tolerated and each.subject.ref not in floors for each in problems)
    if by_design and _is_silent_on_budgets(run.world.store):
        yield _NO_BUDGET


def _about_a_drain(run: Run, drain: Drain) -> Iterator[str]:
    if drain.reboot:
        yield from _about_reboots(run, drain)
    if drain.reboot or not drain.rolling or run.drain is None:
        return
    nodes, wait = len(run.drain.nodes) + len(run.drain.not_reached), duration(NODE_SECONDS)
    if not drain.surge:
        yield Timing(f"A new node is ready {wait} after the old one is removed.")
    elif drain.surge >= nodes:
        yield "Every new node is ready before the first old one is drained."
    else:
        ahead = f"{count(drain.surge, 'new node')} {agree(drain.surge, 'is', 'are')} ready"
        later = f"one more {wait} after each removal"
        spare = ", so that each drain has a spare" if drain.surge >= drain.at_once(nodes) else ""
        yield f"{ahead} before the first drain, and {later}{spare}."


def _about_reboots(run: Run, drain: Drain) -> Iterator[str]:
    names = [each.name for each in run.drain.nodes if each.back] if run.drain else []
    back = f"A node is back with its disks {duration(REBOOT_SECONDS)} after it is drained"
    if drain.rolling:
        yield f"{back}, and the next is drained {duration(BETWEEN_REBOOTS_S)} later."
    else:
        yield f"{back}." if len(names) < 2 else f"{back}, and without --rolling all go down together."
    nodes = [node for name in names if (node := run.world.store.get(Node, name))]
    if down := [node.key for node in nodes if not node.ready]:
        was = agree(len(down), "was down before, and stays", "were down before, and stay")
        yield f"{listing(down)} {was} so."
    if shut := [node.key for node in nodes if node.spec.unschedulable]:
        was = agree(len(shut), "was cordoned before, and stays", "were cordoned before, and stay")
        yield f"{listing(shut)} {was} so, as with kured."


def _is_silent_on_budgets(store: Store) -> bool:
    """Whether the input has none, had none before the change, and does not say if they were read."""
    kind, snapshot = PodDisruptionBudget.__name__, store.gaps.snapshot
    if snapshot is not None and (kind in snapshot.read or kind in snapshot.unread):
        return False
    return not store.all(PodDisruptionBudget) and all(obj.group_kind != kind for obj in store.gaps.loaded)


def _about_budgets(run: Run) -> Iterator[str]:
    """What was assumed of those that the drain met."""
    if run.drain is None:
        return
    store = run.world.store
    selecting = (
        each for pod in run.journal.last.values() for each in store.selecting(PodDisruptionBudget, pod)
    )
    in_the_way = (
        each for node in run.drain.nodes for obstacle in node.obstacles for each in obstacle.budgets
    )
    yield from _in_ledger(run, chain(selecting, in_the_way))


def _about_disks(run: Run) -> Iterator[str]:
    """What was assumed of the claims that a pod of this run uses."""
    keys = (key for pod in run.journal.last.values() for key in pod.claim_keys)
    return _in_ledger(run, filter(None, (run.world.store.get(PersistentVolumeClaim, key) for key in keys)))


def _about_configs(run: Run) -> Iterator[str]:
    """The ConfigMaps and Secrets on which the run's pods newly depend, and which the input does not hold."""
    earlier = {(need.ref, need.use.key) for need in run.before.actor(Kubelet).holds.taken_on_trust}
    needs = run.world.actor(Kubelet).holds.taken_on_trust
    needs = {need: None for need in needs if (need.ref, need.use.key) not in earlier}
    assumed = {
        f"the key {need.use.key} of {need.ref}" if need.standing.exists else need.ref
        for need in needs
        if not need.standing.maker
    }
    if assumed:
        verb = agree(len(assumed), "is", "are")
        yield f"The input does not show {listing(sorted(assumed))}, which {verb} assumed to exist."
    unseen = (need for need in needs if not need.standing.maker and not need.standing.exists)
    if any(need.use.group_kind == SECRET for need in unseen) and _leaves_out_secrets(run.world.store):
        yield "To find a Secret that is missing, read the cluster or take its snapshot with --secret-names."
    if made := {need.ref: need.standing.maker for need in needs if need.standing.maker}:
        makers = sorted(set(made.values()))
        verb = agree(len(makers), "is", "are")
        yield f"{listing(makers)} {verb} assumed to provide {listing(sorted(made))}."


def _leaves_out_secrets(store: Store) -> bool:
    """Whether it is a live read, or a snapshot, that could have had their names and was not asked to."""
    snapshot = store.gaps.snapshot
    if snapshot is None or SECRET in snapshot.unread or SECRET in snapshot.read_only_in:
        return False
    return bool(snapshot.server_version) or SECRET in snapshot.dropped_kinds


def _about_admitted(run: Run) -> Iterator[str]:
    """What was assumed of the objects that the run applied, and of the pods that it made."""
    applied = (
        each.after for each in run.applied if isinstance(each.after, Object) and each.action != "unchanged"
    )
    made = (pod for uid, pod in run.journal.last.items() if run.journal.first[uid] is None)
    yield from _in_ledger(run, chain(applied, made))
    # An operator's part in what became of the pods that were there.
    moved = (pod for pod in run.journal.first.values() if pod is not None)
    noted = run.world.api.ledger.assumptions(moved)
    yield from sorted({each.sentence for each in noted if each.cause is Cause.NOT_PLAYED})


def _in_ledger(run: Run, objects: Iterable[Object]) -> Iterator[str]:
    yield from sorted({each.sentence for each in run.world.api.ledger.assumptions(objects)})
