"""The answer in one sentence."""

from __future__ import annotations

from collections.abc import Sequence

from bayplan.findings.autoscaled import node_clause
from bayplan.objects.pods import Pod
from bayplan.report.contents.replay import replay_headline
from bayplan.report.contents.sizing import sizing_headline
from bayplan.results.answers import Answer, Explanation, Loss, Outcome
from bayplan.results.check import Check, Trap
from bayplan.results.nodes import NodeAdded
from bayplan.results.problems import Code
from bayplan.results.replay import Replay
from bayplan.results.sizing import Sizing
from bayplan.simulation.question import Drain
from bayplan.wording import agree, count, duration, listing

# What a node does, for certain and not.
_FATES: dict[str, tuple[str, str]] = {
    Code.NODE_STAYS: ("stays", "seems to stay"),
    Code.NODE_GOES: ("is due to go", "may go"),
}


def headline(answer: Answer) -> str:
    if isinstance(answer, Check):
        from bayplan.report.contents.check import check_headline

        return check_headline(answer)
    if isinstance(answer, Replay):
        return replay_headline(answer)
    if isinstance(answer, Sizing):
        return sizing_headline(answer)
    if not isinstance(answer, Outcome):
        assert isinstance(answer, Explanation)
        if fate := _node_fate(answer):
            return fate
        return _explanation(answer) + _new_nodes(answer, _for_whom(answer))
    if answer.losses is not None:
        text = _sweep(answer)
    elif answer.drained is not None:
        text = _drain(answer)
    elif answer.played.outage is not None:
        text = f"After the loss of {_nodes(answer.played.outage.nodes)}, {_aftermath(answer)}."
    else:
        text = _plan(answer)
    if answer.verdict != "ok" and answer.losses is None:
        text += _new_nodes(answer, " That is with {}.")
    if (runs := answer.runs) and (answer.runs_were_asked_for or not runs.agree):
        text += f" It is {runs.summary}."
    return text


def _new_nodes(answer: Answer, frame: str = ", on {}") -> str:
    """The nodes that autoscalers add or remove, in the frame. Empty if there are none."""
    clause = node_clause(answer.nodes_added, answer.nodes_removed)
    return frame.format(clause) if clause else ""


def _for_whom(answer: Explanation) -> str:
    if answer.verdict != "ok" or answer.played.question.change is not None:
        return " That is with {}."
    return " It waits for {}." if answer.target else " Pods wait for {}."


def _hangs_on(answer: Answer) -> str:
    refs = [each.object for each in answer.not_modelled if each.bears]
    return f"the answer hangs on what is not known of {listing(refs, 2)}"


def _nodes(names: Sequence[str]) -> str:
    return listing(names) if len(names) < 3 else count(len(names), "node")


def _problems(answer: Answer) -> str:
    return count(sum(finding.blocking for finding in answer.findings), "problem")


def _took(outcome: Outcome, nodes: Sequence[NodeAdded] = ()) -> str:
    seconds = max([0, *[each.seconds or 0 for each in outcome.workloads], *[each.seconds for each in nodes]])
    return f" in {duration(seconds)}" if seconds else ""


def _left_short(*outcomes: Outcome | Loss) -> str:
    """For a verdict of ok: a clause on the workloads that stay short, and only warn. Empty if none does."""
    refs: set[str] = set()
    for outcome in outcomes:
        warned = {each.object for each in outcome.findings if each.new}
        refs |= warned & {it.ref for it in outcome.workloads if it.seconds is None and it.ready < it.desired}
    return f"{count(len(refs), 'workload')} {agree(len(refs), 'stays', 'stay')} short" if refs else ""


def _aftermath(outcome: Outcome) -> str:
    blocked = {finding.object for finding in outcome.findings if finding.blocking}
    if outcome.verdict == "blocked":
        noun = "workload" if blocked <= {each.ref for each in outcome.workloads} else "object"
        return f"{count(len(blocked), noun)} {agree(len(blocked), 'has', 'have')} a blocking problem"
    if outcome.verdict == "ok" and (short := _left_short(outcome)):
        return f"{short}, and all else recovers{_took(outcome)}{_new_nodes(outcome)}"
    return (
        f"everything recovers{_took(outcome)}{_new_nodes(outcome)}"
        if outcome.verdict == "ok"
        else "it is not certain that all recovers"
    )


def _actions(outcome: Outcome) -> list[str]:
    """One for each manifest, and for each object that is only patched or restarted."""
    applied = outcome.played.applied
    actions = [each.told for each in applied if each.method]
    sent = (each.given.identity for each in applied if each.method)
    places = {identity: place for place, identity in enumerate(sent)}
    for each in applied:
        if each.method is None:
            place = places.setdefault(each.given.identity, len(actions))
            if place == len(actions):
                actions.append(each.told)
            elif actions[place] == "unchanged":
                actions[place] = each.told
    return actions


def _plan(outcome: Outcome) -> str:
    changed = outcome.played.question.change is not None
    certain = [each.certain for each in outcome.findings if isinstance(each, Trap)]
    traps, is_sure = sum(certain) or len(certain), any(certain)
    if outcome.verdict == "blocked" and outcome.findings[0].code == Code.TRAP_SET:
        return f"The change goes through, but it sets {count(traps, 'trap')} for later."
    if outcome.verdict == "blocked":
        return f"{'The change runs' if changed else 'These objects run'} into {_problems(outcome)}."
    if outcome.verdict == "unknown":
        return f"Nothing is known to be blocked, but {_hangs_on(outcome)}."
    actions, gone = _actions(outcome), set(outcome.deleted)
    actions += ["deleted" for each in outcome.played.shipments for obj in each.removed if obj.ref in gone]
    counts = [
        f"{actions.count(each):,} {each}"
        for each in ("created", "applied", "configured", "deleted", "unchanged")
        if each in actions
    ]
    if changed:
        done = f": {listing(counts, 5)}" if counts else ""
        took = _took(outcome, (*outcome.nodes_added, *outcome.nodes_removed))
        text = f"The change goes through{took}{_new_nodes(outcome) or done}."
        later = [f"It {'sets' if is_sure else 'may set'} {count(traps, 'trap')} for later."] if traps else []
        return " ".join((text, *outcome.remarks, *later))
    ready = sum(pod.ready and pod.active for pod in outcome.played.world.store.all(Pod))
    return (
        f"At rest, {count(ready, 'pod')} {agree(ready, 'is', 'are')} ready{_new_nodes(outcome, ', with {}')}."
    )


def _drain(outcome: Outcome) -> str:
    result, action = outcome.played.drain, outcome.played.question.action
    assert result is not None
    assert isinstance(action, Drain)
    names = [node.name for node in result.nodes] + list(result.not_reached)
    noun = "reboot" if action.reboot else "upgrade" if action.rolling else "drain"
    what = f"The {noun} of {_nodes(names)}"
    if (at_once := action.at_once(len(names))) > 1:
        what += f", {at_once:,} at a time,"
    if outcome.stalled_at is not None:
        is_certain = outcome.verdict == "blocked"
        if len(names) == 1:
            return f"{what} {'does' if is_certain else 'may'} not finish."
        place = names.index(outcome.stalled_at) + 1
        verb = "stalls" if is_certain else "may stall"
        return f"{what} {verb} at {outcome.stalled_at}, node {place:,} of {len(names):,}{_further(outcome)}."
    removed = count(sum(len(node.removed) for node in result.nodes), "pod")
    done = f"{what} evicts {removed} and finishes in {duration(result.seconds or 0)}"
    if outcome.verdict == "ok":
        short = _left_short(outcome)
        return f"{done}{_new_nodes(outcome, ', with {}')}{f', and {short}' if short else ''}."
    return f"{done}, but {_aftermath(outcome)}."


def _further(outcome: Outcome) -> str:
    pairs = zip(outcome.findings, outcome.problems, strict=True)
    blocking = [(finding.object, problem.seen_in) for finding, problem in pairs if finding.blocking]
    number = len({ref for ref, side in blocking if side} - {ref for ref, side in blocking if not side})
    return (
        f", and {count(number, 'more blocker')} {agree(number, 'lies', 'lie')} further on" if number else ""
    )


def _sweep(outcome: Outcome) -> str:
    losses = outcome.losses or ()
    number = sum(loss.verdict == outcome.verdict for loss in losses)
    if outcome.verdict == "ok":
        most = max((len(loss.nodes_added) for loss in losses), default=0)
        on = f", on at most {count(most, 'new node')}" if most else ""
        each = agree(len(losses), "the one loss", f"each of {len(losses):,} losses") + on
        if short := _left_short(*losses):
            return f"The cluster survives {each}, though {short}."
        return f"The cluster recovers from {each}."
    verb = agree(number, "has", "have")
    what = "a blocking problem" if outcome.verdict == "blocked" else "an outcome that is not certain"
    return f"{number:,} of {len(losses):,} {agree(len(losses), 'loss', 'losses')} {verb} {what}."


def _node_fate(answer: Explanation) -> str:
    """Empty unless it explains why a node is there."""
    verbs = _FATES.get(answer.findings[0].code) if answer.findings else None
    if verbs is None:
        return ""
    if answer.verdict == "unknown":
        return f"{answer.target} {verbs[1]}, but {_hangs_on(answer)}."
    return " ".join((f"{answer.target} {verbs[0]}.", *answer.remarks))


def _explanation(answer: Explanation) -> str:
    stuck = len({finding.object for finding in answer.findings if finding.blocking})
    if answer.verdict == "blocked":
        return (
            f"{answer.target} is stuck."
            if answer.target
            else f"{count(stuck, 'object')} {agree(stuck, 'is', 'are')} stuck."
        )
    if answer.verdict == "unknown":
        return f"Nothing is known to be stuck, but {_hangs_on(answer)}."
    if answer.target is None:
        return "Nothing is stuck."
    # Its new nodes are a better thing to say next than how to ask more.
    return " ".join((f"{answer.target} is not stuck.", *(() if answer.nodes_added else answer.remarks)))
