from msgspec.structs import replace

from bayplan.report.escaping import printable
from tests.support.answers import as_text, ask
from tests.support.builders import deployment, node, nodes, obj, pod, running


def test_many_problems_fit_one_screen_and_verbose_has_them_all():
    change = [deployment(f"app-{index:02}", cpu=str(10 + index)) for index in range(40)]
    cluster = [node(f"n{index}", cpu=f"{1000 + index}m") for index in range(50)]
    for answer in ask("plan", cluster, change), ask("explain", cluster, change=change):
        assert len(as_text(answer).splitlines()) <= 45
        assert "app-39" not in as_text(answer)
        assert "-v shows all" in as_text(answer)
        assert "needs 49 cpu" in as_text(answer, verbose=True)


def test_equal_problems_are_told_once():
    text = as_text(ask("plan", nodes(2), [pod(f"p{index}", cpu="9") for index in range(30)]))
    assert "Pod/default/p0 and 29 more" in text
    assert text.count("needs 9 cpu") == 1


def test_scores_are_shown_where_nodes_fit():
    lines = as_text(ask("explain", [node("small"), node("large", cpu="64"), pod("p", cpu="3")])).splitlines()
    header = next(index for index, line in enumerate(lines) if "SCORE" in line)
    assert [line.split()[0] for line in lines[header + 1 : header + 3]] == ["large", "small"]


def test_users_text_stays_text():
    hostile = pod("p", cpu="9", schedulerName="[red]x[/red]:smile:\x1b[2J\nOK\u202e")
    hostile["metadata"]["uid"] = "from-a-cluster"
    text = as_text(ask("explain", [*nodes(1), hostile]), verbose=True)
    assert r"[red]x[/red]:smile:\x1b[2J\nOK\u202e" in text
    assert text.replace("\n", "").isprintable()


def test_a_loss_that_blocks_only_by_its_dip_still_shows_its_recovery():
    text = as_text(ask("fail", [*nodes(2), deployment("web")], each="kubernetes.io/hostname", strict=True))
    worst = next(line.split() for line in text.splitlines() if line.startswith(("n0 ", "n1 ")))
    assert (worst[2], worst[-1]) == ("blocked", "6m")


def test_other_scripts_are_left_alone():
    assert printable("größe-节点") == "größe-节点"


def test_the_timeline_is_in_order():
    text = as_text(ask("plan", nodes(1), deployment("web")), timeline=True)
    assert text.index("Created") < text.index("Scheduled") < text.index("Started")


def test_an_unknown_verdict_gives_its_cause_first():
    change = [pod("foreign", schedulerName="other"), deployment("web")]
    operated = obj("example.com/v1", "Database", "db", "default", spec={"replicas": 3})
    lines = as_text(ask("plan", nodes(1), [*change, operated])).splitlines()
    assert lines[0].startswith("UNKNOWN")
    assert "Database/default/db" in " ".join(lines[:5])


def test_findings_that_compete_for_room_point_to_size_unless_their_fixes_work_together():
    first, second = deployment("a", cpu="3"), deployment("b", cpu="3500m")
    cluster = [*nodes(1), running("held", "n0", cpu="2")]
    both = ask("plan", cluster, [first, second])
    assert "they work together" in as_text(both)
    assert "bayplan size" not in as_text(both)
    assert "bayplan size" in as_text(both.replaced(together=None))
    assert "bayplan size" not in as_text(ask("plan", cluster, [first]))


def test_a_finding_in_brief_has_its_cause_however_its_summary_ends():
    answer = ask("plan", nodes(1), [pod(f"p{index}", cpu=str(9 + index)) for index in range(4)])
    reworded = tuple(replace(each, summary="It waits.") for each in answer.findings)
    assert f"It waits. {reworded[3].details[0]}" in as_text(answer.replaced(findings=reworded))
