"""The public `check`."""

from __future__ import annotations

from bayplan.api.arguments import Names, as_names, checked_runs
from bayplan.api.cluster import Cluster
from bayplan.api.public import public
from bayplan.checking.answer import check_answer
from bayplan.checking.earlier import Earlier, Known
from bayplan.checking.scope import Scope
from bayplan.errors import InputError
from bayplan.objects.syntax.selectors import parse_selector
from bayplan.results.check import Check
from bayplan.simulation.question import Question


@public
def check(
    cluster: Cluster,
    *,
    namespace: Names | None = None,
    selector: str | None = None,
    baseline: Earlier | None = None,
    strict: bool = False,
    assume_harmless: Names = (),
    seed: int | None = None,
    runs: int | None = None,
    fixes: bool = True,
) -> Check:
    """What will break next? It tries every rollout, drain and loss, each on its own fork.

    `namespace`, which may be several, and `selector` narrow it to some workloads. `baseline` is an earlier
    answer, its `to_dict()` or a file of its JSON: what that has found already does not block.
    """
    namespaces = None if namespace is None else as_names(namespace)
    # As from an unset shell variable. It would widen a team's check to the whole cluster.
    for flag, values in ("-n", namespaces), ("-l", None if selector is None else (selector,)):
        if values is not None and not (values and all(map(str.strip, values))):
            raise InputError(f"{flag} is empty", mend="Leave it out to check the whole cluster.")
    scope = Scope(namespaces or (), None if selector is None else parse_selector(selector))
    asked = Question(strict=strict, seed=seed or 0, harmless=as_names(assume_harmless))
    known = Known(baseline)
    return check_answer(cluster._loaded, asked, scope, known, runs=checked_runs(runs, seed), fixes=fixes)
