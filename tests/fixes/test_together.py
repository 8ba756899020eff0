"""The first fixes of several findings, made at once."""

import bayplan
from bayplan.report.fix_file import save_fix
from tests.support.builders import deployment, node


def two_workloads(nodes):
    cluster = bayplan.load([node(f"n{n}", cpu="4") for n in range(nodes)])
    return cluster, [deployment("a", cpu="5"), deployment("b", cpu="5")]


def replayed(cluster, change, fix):
    patches = [value for flag, value in zip(fix.args, fix.args[1:], strict=False) if flag == "--patch"]
    return bayplan.plan(cluster, [*change, *fix.objects], patch=patches, fixes=False)


def test_fixes_that_have_room_for_all_work_together_as_they_are():
    cluster, change = two_workloads(2)
    answer = bayplan.plan(cluster, change)
    assert [each.fixes[0].summary for each in answer.findings] == ["Lower the cpu request from 5 to 4."] * 2
    assert answer.together.clears == ("Deployment/default/a", "Deployment/default/b")
    assert replayed(cluster, change, answer.together.fix).verdict == "ok"


def test_fixes_that_count_on_the_same_room_get_what_they_need_together():
    cluster, change = two_workloads(1)
    answer = bayplan.plan(cluster, change)
    assert [each.fixes[0].summary for each in answer.findings] == [
        "Lower the cpu request from 5 to 4.",
        "Lower the cpu request from 5 to 4, and add 1 node like n0.",
    ]
    assert replayed(cluster, change, answer.together.fix).verdict == "ok"


def test_write_fix_saves_them_all(tmp_path):
    cluster, change = two_workloads(1)
    saved = str(tmp_path / "fixed.yaml")
    said = f"Saved {saved}, with the fixes for Deployment/default/a and Deployment/default/b."
    assert save_fix(bayplan.plan(cluster, change), saved) == (said, [])
    assert bayplan.plan(cluster, saved).verdict == "ok"


def test_one_fix_for_all_is_not_played_again():
    cluster = bayplan.load(node("n0", cpu="4"))
    assert bayplan.plan(cluster, deployment("a", cpu="5")).together is None


def test_each_of_many_findings_gets_a_fix_that_works_in_the_whole_question():
    cluster = bayplan.load([node(f"n{n}", cpu="4") for n in range(40)])
    change = [deployment(f"web-{n}", 2, cpu="5") for n in range(20)]
    answer = bayplan.plan(cluster, change, seed=0)
    assert len(answer.together.clears) == 20
    last = answer.findings[-1]
    assert last.object not in {each.object for each in replayed(cluster, change, last.fixes[0]).findings}


def test_findings_that_vie_for_new_nodes_get_one_fix_for_them_all():
    cluster = bayplan.load([*(node(f"n{n}", cpu="4") for n in range(3)), deployment("old", 3, cpu="3")])
    change = [deployment(f"web-{n}", 2, cpu="3") for n in range(25)]
    answer = bayplan.plan(cluster, change, seed=0)
    common = [
        each.fixes[0] for each in answer.findings if "size finds the cheapest" in each.fixes[0].gives_up
    ]
    assert {each.summary for each in common} == {"Add 50 nodes like n0."}
    assert replayed(cluster, change, common[0]).verdict == "ok"


def test_no_toleration_is_tried_for_nodes_that_the_pod_does_not_select():
    taint = {"key": "gpu", "effect": "NoSchedule"}
    cluster = bayplan.load([node("own", "1", labels={"pool": "own"}), node("gpu", "4", taints=[taint])])
    (finding,) = bayplan.plan(cluster, deployment("web", cpu="9", nodeSelector={"pool": "own"})).findings
    assert finding.fix_note == "No fix found. Tried in vain: drop pool=own from the nodeSelector."
    (finding,) = bayplan.plan(cluster, deployment("web", cpu="3", nodeSelector={"pool": "own"})).findings
    assert finding.fixes[0].summary == "Drop pool=own from the nodeSelector, and tolerate gpu:NoSchedule."
