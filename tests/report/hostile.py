"""Text that would be markup if it were not escaped, and reports that have it everywhere."""

import bayplan
from bayplan.results.document import (
    Alternative,
    Alternatives,
    Card,
    CardFix,
    Cards,
    Cell,
    Chart,
    Charts,
    Document,
    Items,
    MappedNode,
    NodeMap,
    Section,
    Series,
    Snippet,
    Table,
    Text,
)
from tests.support.builders import deployment, dumped, node, obj, pod, write

HOSTILE = (
    "</script></style></details><!--<script><img src=x onerror=\"document.title='run'\"> &amp; `a` ```"
    " | \\| [link](https://example.com) www.example.com @someone #12 :smile: $x$ *b* __c__ ~d~"
)
CONTROLS = "\x1b[31m\u202e\r\n# \x00\udcff"


def document(text):
    """With `text` in every field that may hold a user's."""
    table = Table([text, Cell("Number")], [(f"{text} {n}", Cell(f"{n} {text}", n)) for n in (2, 10, 1, 3)])
    fix = CardFix(text, text, [Snippet([f"- {text}", f"+ {text}"], "diff", text), Snippet([text], "sh")])
    blocks = [
        Text(text),
        Text(text, quoted=True),
        Items([text]),
        Cards([Card(text, [text], text, "warn", text, [Text(text)], [fix], text, text, text)]),
        Alternatives("Pod", [Alternative(text, [table]), Alternative(text, [Text(text)], text)]),
        Charts([Chart(text, [Series(text, [(0, 1), (5, 2)])] * 2, text, stuck=text)]),
        NodeMap([text], [(text, [MappedNode(text, "", [(10, 20)])])]),
    ]
    return Document("plan", "1.34.3", "blocked", text, [Section("All", blocks, folded=False)])


def answers(folder):
    """A dump is not validated, so its names can be anything."""
    text = HOSTILE.replace("/", "\\")
    nodes = [
        dumped(
            node(f"n{n} {text}", zone=f"{n % 2} {text}", taints=[{"key": text, "effect": "NoSchedule"}] * n)
        )
        for n in range(2)
    ]
    pods = [
        dumped(pod(f"waits {text}", cpu="99", image=text, labels={text: text}, nodeSelector={text: text})),
        dumped(pod(f"runs {text}", nodeName=f"n0 {text}") | {"status": {"phase": "Running"}}),
        dumped(obj("example.com/v1", "Thing", text)),
    ]
    cluster = bayplan.load(write(folder / f"{text}.json", *nodes, *pods, deployment("web", 2)))
    change = write(folder / f"change {text}.json", deployment("big", cpu="64"), deployment(text))
    return {
        "plan": bayplan.plan(cluster, change, runs=2),
        "drain": bayplan.drain(cluster, f"n0 {text}"),
        "fail": bayplan.fail(cluster, each="topology.kubernetes.io/zone"),
        "explain": bayplan.explain(cluster),
    }
