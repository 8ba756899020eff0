"""What the page holds. tests/browser has how it behaves."""

import json
import re

import bayplan
from bayplan.report import Style, html, render
from bayplan.report.contents import judgements
from tests.report import hostile
from tests.support.builders import deployment, node, nodes, pod, running


def page(answer):
    return b"".join(render(answer, "html", Style())).decode()


def widget(answer, kind):
    data = json.loads(re.search(r'id="data">(.*?)</script>', page(answer))[1])
    return next(each for each in data["widgets"] if each["kind"] == kind)


def test_the_map_has_each_node_by_zone_before_and_after():
    gpu = node("b", zone="y", resources={"example.com/gpu": "2"})
    cluster = bayplan.load([node("a", zone="x"), gpu, deployment("web", 2, cpu="1")])
    found = widget(bayplan.drain(cluster, "a"), "map")
    assert found["resources"] == ["cpu", "memory", "pods", "example.com/gpu"]
    assert found["zones"] == [
        ["x", [["a", "cordoned", [[25, 0], [0, 0], [1, 0], [None, None]]]]],
        ["y", [["b", "", [[25, 50], [0, 0], [1, 1], [0, 0]]]]],
    ]


def test_the_map_tells_lost_removed_and_new_nodes():
    cluster = bayplan.load([*nodes(2), running("p", "n0", cpu="2")])

    def states(answer):
        return [(state, fills[0]) for _, state, fills in widget(answer, "map")["zones"][0][1]]

    assert states(bayplan.fail(cluster, "n0")) == [("lost", [50, None]), ("", [0, 0])]
    assert states(bayplan.fail(cluster, "n0", deleted=True))[0] == ("removed", [50, None])
    assert states(bayplan.plan(cluster, node("n2")))[2] == ("new", [None, 0])
    assert not widget(bayplan.explain(cluster), "map")["changes"]


def test_the_chart_shows_the_dip_of_a_recreated_deployment():
    def web(image):
        return deployment("web", 3, image=image, fields={"strategy": {"type": "Recreate"}})

    (chart,) = widget(bayplan.plan(bayplan.load([*nodes(1), web("a:1")]), web("a:2")), "charts")["charts"]
    points = chart["series"][0][1]
    # Thirty seconds of grace, and ten to start.
    assert (points[:2], points[-1]) == ([[0, 3], [0, 0]], [40, 3])


def test_a_workload_that_only_refuses_a_drain_has_no_chart():
    web = deployment("web", volumes=[{"name": "scratch", "emptyDir": {}}])
    answer = bayplan.drain(bayplan.load([*nodes(1), web]), "n0", fixes=False)
    assert [(each.object, each.blocking) for each in answer.findings] == [("Deployment/default/web", True)]
    assert "Ready pods over time" not in page(answer)


def test_pods_beyond_the_limit_of_rows_are_counted(monkeypatch):
    monkeypatch.setattr(judgements, "MAX_ROWS", 6)
    answer = bayplan.explain(bayplan.load([*nodes(3), *[pod(f"p{n}", cpu=str(9 + n)) for n in range(5)]]))
    assert "Left out: 3 more pods." in page(answer)


def test_nothing_can_end_an_element_or_reach_a_terminal():
    text = html.write(hostile.document(hostile.HOSTILE + hostile.CONTROLS)).decode()
    assert (text.count("<script"), text.count("</script"), text.count("</style")) == (2, 2, 1)
    assert not re.search("<img|<!--|[\x00\x1b\r\u202e]|\\\\u001b", text)
