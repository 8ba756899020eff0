"""Fixes as a user meets them: on the command line, and played again with what the JSON says."""

import json

from click.testing import CliRunner

from bayplan.cli.commands import bayplan
from tests.support.answers import validated
from tests.support.builders import write


def run(*args, **options):
    return CliRunner().invoke(bayplan, list(map(str, args)), catch_exceptions=False, **options)


def answer_to(*args):
    result = run(*args, "-o", "json")
    assert result.exit_code != 2, result.stderr
    return validated(result.stdout)


def blocking(answer):
    return {(each["object"], each["code"]): each for each in answer["findings"] if each["blocking"]}


def replayed(args, fix, folder):
    more = ["-f", write(folder / "fix-objects.json", *fix["objects"])] if fix["objects"] else []
    return answer_to(*args, *more, *fix["args"], "--no-fixes")


def proved(args, folder):
    """The blocking findings, once each fix of theirs has kept its promise, and each gap has its note."""
    found = blocking(answer_to(*args))
    for key, finding in found.items():
        assert len(finding["fixes"]) <= 3
        assert bool(finding["fixes"]) != bool(finding["fixNote"])
        for fix in finding["fixes"]:
            assert fix["givesUp"]
            after = replayed(args, fix, folder)
            assert key not in {(each["object"], each["code"]) for each in after["findings"]}, fix
            if "It leaves a trap" in fix["givesUp"]:
                assert {code for _, code in blocking(after)} == {"trap-set"}, fix
                continue
            assert blocking(after).keys() <= found.keys(), fix
            assert after["verdict"] == "ok" or len(found) > 1, fix
    return list(found.values())


def question(folder, cluster, change=(), command="plan"):
    args = [*command.split(), "-c", write(folder / "cluster.json", *cluster)]
    return [*args, "-f", write(folder / "change.json", *change)] if change else args


def fixes(folder, cluster, change=(), command="plan"):
    """Those of the first blocking finding."""
    return proved(question(folder, cluster, change, command), folder)[0]["fixes"]


def patches(fix):
    pairs = zip(fix["args"], fix["args"][1:], strict=False)
    named = (value.partition("=") for flag, value in pairs if flag == "--patch")
    return {reference: json.loads(content) for reference, _, content in named}
