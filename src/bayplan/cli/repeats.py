"""An option that takes one value and is given several. click would keep the last, and say nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import click

from bayplan.cli import messages

# The last one counts, as in kubectl, so that an alias can be overridden. So it does for how much work to do.
_LAST_COUNTS = frozenset(
    (
        *("--namespace", "--context", "--kubeconfig", "--output", "--dry-run", "--cascade"),
        *("--field-manager", "--grace-period", "--timeout", "--skip-wait-for-delete-timeout"),
        *("--workers", "--runs", "--tries"),
    )
)
# So it does here, with a warning. kubectl has the selectors, and a fix appends the others to a command.
_LAST_COUNTS_ALOUD = frozenset(("--selector", "--pod-selector", "--surge", "--max-unavailable", "--max"))
# By command: where one of those is not kubectl's option of that name.
_NOT_KUBECTLS = {"check": "--selector", "fail": "--selector", "size": "--selector", "snapshot": "--output"}
# These repeat, but take one value for each POOL.
_BY_POOL = ("--max", "--price")

_ONE_SELECTOR = "Write one: a=1,b=2 for what has both labels, or 'a in (1,2)' for either value."
_ONE_RUN_EACH = "Run the command once for each."
_MENDS = {
    **dict.fromkeys(("--selector", "--pod-selector", "--prune-selector"), _ONE_SELECTOR),
    **dict.fromkeys(("--each", "--survive", "--kubernetes-version", "--jobs", "--chart"), _ONE_RUN_EACH),
    "--seed": "For several seeds, give the first, and their number with --runs.",
}


class Command(click.Command):
    """A command that drops no value in silence."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        extra = super().parse_args(ctx, args.copy())
        for flag, what, values in () if ctx.resilient_parsing else _repeats(self, args):
            is_own = _NOT_KUBECTLS.get(self.name or "") == flag
            if is_own or flag not in _LAST_COUNTS | _LAST_COUNTS_ALOUD:
                ctx.fail(f"{what} takes one value, and is given {len(values)}. {_mend(self, flag)}")
            if flag in _LAST_COUNTS_ALOUD:
                messages.warn(f"{what} takes one value, so only the last counts: {values[-1]}")
        return extra


def _mend(command: click.Command, flag: str) -> str:
    lacks_runs = flag == "--seed" and all("--runs" not in each.opts for each in command.params)
    return "Keep one." if lacks_runs else _MENDS.get(flag, "Keep one.")


def _keeping_all(option: click.Option) -> click.Parameter:
    """One that parses alike, and keeps all its values as they were typed."""
    names = [*option.opts, *option.secondary_opts, f"{option.name}"]
    # With `is_flag=False`, click would take a value that begins with a dash for an option.
    return click.Option(names, is_flag=True) if option.is_flag else click.Option(names, multiple=True)


def _repeats(command: click.Command, args: list[str]) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each option whose values differ: its long name, what a message calls it, and the values."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    twin = click.Command(None, params=list(map(_keeping_all, options)))
    typed = twin.make_context(None, args.copy(), allow_extra_args=True).params
    for option in options:
        flag, values = max(option.opts, key=len), typed[option.name or ""]
        groups: dict[str, list[str]] = {}
        if flag in _BY_POOL:
            for value in values:
                groups.setdefault(f"{flag} for {value.partition('=')[0].strip()!r}", []).append(value)
        elif not (option.is_flag or option.multiple):
            groups[option.opts[0]] = values
        yield from ((flag, what, own) for what, own in groups.items() if len(set(own)) > 1)
