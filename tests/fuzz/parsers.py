"""Feeds one of the parsers with atheris. CONTRIBUTING.md says how to run it.

Anything but a result or the parser's own error is a fault, and so is a hang.
"""

import io
import json
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import atheris
import yaml

with atheris.instrument_imports(include=["bayplan"]):
    from bayplan.errors import InputError
    from bayplan.manifests import parse_value, read
    from bayplan.manifests.syntax import text
    from bayplan.objects.quantity import parse_quantity, readable
    from bayplan.objects.syntax.cron import parse_schedule
    from bayplan.objects.syntax.selectors import parse_selector
    from bayplan.replaying.history import read_history

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = (EXAMPLES / "shop/cluster.yaml").read_text()
NODE, *_, WORKLOAD, BUDGET = yaml.safe_load_all(SHOP)
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}
LISTS = (
    {"apiVersion": "v1", "items": [POD, POD, POD, NODE], "kind": "List"},
    {"items": [{"metadata": {"name": "n"}}, None], "kind": "NodeList", "apiVersion": "v1"},
    [{"kind": "List", "items": [BUDGET]}],
)
ANCHORS = """\
apiVersion: v1
kind: Pod
metadata: &m {name: a, labels: {1.5: !!str 0x1F, b: !!binary YQ==}}
x: &l [*m, {<<: *m}]
spec:
  <<: *l
  nodeselector: |
    text
"""


def manifests(data):
    sys.stdin = io.TextIOWrapper(io.BytesIO(data))
    with suppress(InputError):
        for obj in read(["-"]).objects:
            obj.origin.document()
            obj.source("spec", "containers", 0, "name")
    with suppress(InputError):
        parse_value(as_argument(data), "--patch")


def quantity(data):
    try:
        amount = parse_quantity(as_argument(data))
    except ValueError:
        return
    assert parse_quantity(str(amount)) == amount
    readable("cpu", amount), readable("memory", amount)


def selector(data):
    with suppress(InputError):
        parse_selector(as_argument(data)).matches({"app": "web", "size": "3"})


def cron(data):
    try:
        schedule = parse_schedule(as_argument(data))
    except ValueError:
        return
    now = datetime(2026, 3, 29, tzinfo=UTC)
    tick = schedule.next_after(now)
    assert tick is None or tick > now


def jobs(data):
    sys.stdin = io.TextIOWrapper(io.BytesIO(data))
    with suppress(InputError):
        read_history("-", "nvidia.com/gpu", frozenset({"high"}))


def as_argument(data):
    return data.decode(errors="surrogateescape")


# Name → the function, its first inputs, and words for the fuzzer to try.
TARGETS = {
    "yaml": (
        manifests,
        [ANCHORS, *SHOP.split("---\n")[2:], *map(yaml.safe_dump, LISTS)],
        "items: kind: List <<: &a *a !!int !!float !!binary !!null --- %YAML %TAG ? 1e400 0b- 0x ~ [] {} {{"
        r" \ud800 \U00110000 !<%ff> !%ed%a0%80",
    ),
    "json": (
        manifests,
        [json.dumps(each) for each in (*LISTS, WORKLOAD, POD)] + [json.dumps(POD) * 3],
        r'"items": "kind": "List" "uid": "(origin)": null true [] {} 1e400 -0.5 \ud800 \u0000 {{',
    ),
    "quantity": (quantity, ["1", "-1.5Gi", "250m", "12e6", "+.5E-3", "8Ei"], "Ki Ei e E n 999999999"),
    "selector": (selector, ["app=web,tier!=db", "a.b/c in (a,b),!gpu", "size>2,x notin ()"], "in notin =="),
    "cron": (
        cron,
        [
            "*/5 1-3,7 ? jan-mar mon",
            "@every 1h30m",
            "@every " + "123456789ns" * 8,
            "@daily",
            "CRON_TZ=Europe/Berlin 30 2 * * *",
        ],
        "TZ= Europe ../ tzdata.zi 999999999 µs",
    ),
    "jobs": (
        jobs,
        [
            "".join((EXAMPLES / "replay/jobs.csv").read_text().splitlines(keepends=True)[:3]),
            "Title\narrival (s);duration;cpu (m);memory (GiB)\n"
            "0;1h30m;1.234,5;2\n7;1-02:03:04;1;1e1\ntotal;;;\n",
            "submit\truntime\tgpu\tpriority\tgang\n"
            '"25/03/26 1:05 pm +01"\t5\t1\thigh\ta\n3 Mar 2026 2:00z\t5\t1\t7\ta\n',
            "cpu,arrival,duration\n1,0001-01-01T00:00+23:59,1\n1,9999-12-31T23:59Z,1\n",
        ],
        "e99 -1 n/a 0001 9999 ² ٣ days utc",
    ),
}


def main(name, *options):
    target, seeds, words = TARGETS[name]
    # Small chunks bring the joints between them into small inputs.
    text.CHUNK = 64
    corpus = Path(tempfile.mkdtemp(prefix=f"bayplan-fuzz-{name}-"))
    for index, seed in enumerate(seeds):
        (corpus / f"seed-{index}").write_text(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words.split())
    (corpus / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    defaults = "-max_total_time=60", "-timeout=5", f"-dict={corpus}/words", f"-artifact_prefix={corpus}/"
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *options], target)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"usage: parsers.py {'|'.join(TARGETS)} [libFuzzer's options]")
    main(*sys.argv[1:])
