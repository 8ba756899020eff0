"""Asking questions in tests. Every answer is held against the JSON Schema and written as text."""

import json
import signal
from importlib.resources import files

from jsonschema import Draft202012Validator

import bayplan
from bayplan.report import Style, render

SCHEMA = json.loads(files("bayplan.report").joinpath("schema.json").read_text())


def _closed(schema):
    """The published schema leaves room for later fields. Here every field must be in it."""
    parts = {name: {**part, "unevaluatedProperties": False} for name, part in schema["$defs"].items()}
    parts |= {name: schema["$defs"][name] for name in ("outcome", "replay", "sizing", "explanation", "check")}
    return {**schema, "$defs": parts, "unevaluatedProperties": False}


_VALIDATOR = Draft202012Validator(_closed(SCHEMA))


def validated(text):
    answer = json.loads(text)
    _VALIDATOR.validate(answer)
    return answer


def as_json(answer, **style):
    return validated(b"".join(render(answer, "json", Style(**style))))


def as_text(answer, **style):
    return b"".join(render(answer, "text", Style(**style))).decode()


def ask(question, objects, *args, config=None, **options):
    """One seed is played, unless `seed=None` or `runs` asks for more."""
    options = options if "runs" in options else {"seed": 0, **options}
    answer = getattr(bayplan, question)(bayplan.load(objects, config=config), *args, **options)
    as_json(answer, timeline=True)
    assert as_text(answer).startswith(answer.verdict.upper())
    return answer


def on(name):
    """Pod fields that prefer a node, and can do without it."""
    rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}
    preferred = [{"weight": 100, "preference": {"matchExpressions": [rule]}}]
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def found(answer, but=()):
    findings = (each for each in answer.findings if each.code not in but)
    return [(each.code, each.object.rpartition("/")[2], each.new, each.blocking) for each in findings]


def row(answer, name):
    return next(each for each in answer.workloads if each.name == name)


def heed_ctrl_c():
    """For a child process. A shell ignores the signal in what it starts in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
