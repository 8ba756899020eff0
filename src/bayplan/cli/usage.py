"""Command lines as people type them: kubectl's habits are taken, or answered with what to write instead."""

from __future__ import annotations

import os
from typing import Any, NoReturn

import click

from bayplan.cli import exit_codes
from bayplan.cli.repeats import Command

_INSTEAD = {
    ("--all",): "Give --prune a selector. To take every object, use one such as '!no-such-label'.",
    ("-R", "--recursive"): "Leave it out: folders are always read recursively.",
    ("-A", "--all-namespaces"): "Leave it out: every namespace is always read.",
    ("--dry-run",): "Leave it out: no question changes a cluster.",
}
# Last in --help, so that its first screen has the options that most people need.
_RARE = (
    "kubeconfig",
    "context",
    "secret_names",
    "kubelet_config",
    "operator",
    "feature_gates",
    "plugins",
    "workers",
    "dask",
)
# In --help, each of these headings has its options.
_HEADINGS = {
    "Helm": (
        *("chart", "release", "create_namespace", "values"),
        *("set", "set_string", "set_json", "set_file", "set_literal"),
    ),
    "How the manifests are shipped": (
        *("previous", "server_side", "force_conflicts", "field_manager", "prune", "prune_selector"),
    ),
    "Nodes that can be added": ("pool", "maximum", "like", "price", "instance_types"),
    "Less often needed": _RARE,
}


class QuestionCommand(Command):
    """A command that asks a question, and says what to write instead of a mistaken argument."""

    # `parse_args` refuses them itself, to say what to do.
    allow_extra_args = True

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings = {name: heading for heading, names in _HEADINGS.items() for name in names}
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Options", *_HEADINGS)}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                sections[headings.get(param.name or "", "Options")].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = self._with_plain_flags(args)
        try:
            extra = super().parse_args(ctx, typed.copy())
        except click.NoSuchOption as error:
            for names, mend in _INSTEAD.items():
                if error.option_name in names:
                    ctx.fail(f"No such option '{error.option_name}'. {mend}")
            raise
        except click.BadParameter as error:
            if error.param and error.param.name == "output":
                ctx.fail(f"{error.format_message()} To save the answer, give --report FILE.")
            raise
        if extra and not ctx.resilient_parsing:
            # It may be a value that a space has cut off from its --set.
            shown = "" if any(arg.startswith("--set") for arg in typed) else f" {extra[0]!r}"
            ctx.fail(f"Got unexpected extra argument{shown}. {_mend(ctx, extra[0])}")
        return extra

    def _with_plain_flags(self, args: list[str]) -> list[str]:
        """Take `--force=true` and `--force=false`, as kubectl does. The last one counts."""
        flags = {name for each in self.params if getattr(each, "is_flag", False) for name in each.opts}
        kept: list[str] = []
        for arg in args:
            name, _, value = arg.partition("=")
            if name not in flags or value.lower() not in ("true", "false"):
                kept.append(arg)
            elif value.lower() == "true":
                kept.append(name)
            else:
                kept = [each for each in kept if each != name]
        return kept


def ask_and_exit(question: str, given: dict[str, Any]) -> NoReturn:
    """Run a question's command, with the options as click gives them."""
    try:
        from bayplan.cli.session import ask

        code = ask(question, **given)
    except KeyboardInterrupt:
        code = exit_codes.INTERRUPTED
    raise SystemExit(code)


def _mend(ctx: click.Context, extra: str) -> str:
    if os.path.isfile(extra) or (os.path.isdir(extra) and not ctx.params.get("target")):
        other = "--jobs or --config" if "jobs" in ctx.params else "-f for the change"
        return f"Each file needs an option of its own: -c for the cluster, {other}. -c takes a folder too."
    if "target" in ctx.params:
        return "Name one object, in one word: KIND/NAME."
    return "An option takes one value: repeat it for more, and quote a value that has spaces."
