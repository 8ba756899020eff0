"""The page of `explain`, in Chromium."""

import pytest

import bayplan
from tests.browser.reading import column, cut_off, focused
from tests.support.builders import deployment, node, nodes, pod, running

pytestmark = pytest.mark.browser

REFUSALS = "#what-each-node-says"


@pytest.fixture(scope="module")
def stuck():
    sizes = {"a": "980m", "b": "3380m", "c": "2", "d": "12"}
    machines = [node(f"ip-10-0-0-{name}.ec2.internal", cpu=cpu) for name, cpu in sizes.items()]
    return bayplan.explain(bayplan.load([*machines, pod("p", cpu="12500m")]), "pod/p")


def top(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def free(page):
    return [text.split()[3] for text in column(page, REFUSALS, 3)]


@pytest.mark.parametrize("width", [360, 1280])
def test_the_first_screen_names_the_nearest_miss(visit, stuck, width):
    page = visit(stuck, viewport={"width": width, "height": 700})
    sentence = page.locator(".sentence")
    assert "The nearest miss is ip-10-0-0-d.ec2.internal: it lacks 500m cpu" in sentence.inner_text()
    assert sentence.bounding_box()["y"] + sentence.bounding_box()["height"] < 700
    assert top(page, REFUSALS) < top(page, ".map")


def test_why_a_pod_has_its_node_comes_before_the_map(visit):
    page = visit(bayplan.explain(bayplan.load([*nodes(2), running("p", "n0")]), "pod/p"))
    assert page.locator("nav a").all_inner_texts()[:3] == ["What each node says", "On the node", "Nodes 2"]


def test_a_finding_that_does_not_block_is_open_and_not_grey(visit):
    cluster = bayplan.load([*nodes(1), deployment("web", 2, cpu="3")])
    placed = next(each for each in bayplan.plan(cluster).played.world.store.pods_on("n0"))
    # Its sibling is stuck, and it is not.
    answer = bayplan.explain(cluster, f"pod/{placed.metadata.name}")
    assert [each.blocking for each in answer.findings] == [False]
    page = visit(answer)
    assert page.locator(".card.warn .inside").is_visible()


def test_reasons_sort_by_their_amounts(visit, stuck):
    page = visit(stuck)
    header = page.locator(REFUSALS).get_by_role("button", name="Refuses it because")
    header.click()
    assert free(page) == ["980m", "2", "3.38", "12"]
    header.click()
    assert free(page) == ["12", "3.38", "2", "980m"]
    page.locator(REFUSALS).get_by_role("button", name="Lacks").click()
    assert column(page, REFUSALS, 4) == ["500m cpu", "9.12 cpu", "10.5 cpu", "11.52 cpu"]


def test_the_first_order_comes_back(visit, stuck):
    page = visit(stuck)
    first, header = free(page), page.locator(f"{REFUSALS} th button").first
    restore = page.locator(REFUSALS).get_by_role("button", name="First order")
    assert not restore.is_visible()
    for _ in range(2):
        header.click()
        assert free(page) != first
    header.click()
    assert (free(page), page.locator("[aria-sort]").count()) == (first, 0)
    header.click()
    restore.press("Enter")
    assert (free(page), restore.is_visible(), focused(page)) == (first, False, "Node")


def test_a_phone_shows_every_column_with_its_name(visit, stuck):
    page = visit(stuck, viewport={"width": 1280, "height": 700})
    assert page.locator(".stacked").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    reason = page.locator(f"{REFUSALS} .stacked td:nth-child(3)").first
    assert reason.evaluate("e => getComputedStyle(e, '::before').content") == '"Refuses it because:"'
    assert cut_off(page, ":is(td, th)") == []
    page.set_viewport_size({"width": 1280, "height": 700})
    page.locator(f"{REFUSALS} .stacked").wait_for(state="detached")


def test_the_map_leaves_out_a_domain_that_the_nodes_share(visit, stuck):
    page = visit(stuck)
    assert page.locator(".tile b").all_inner_texts() == [f"ip-10-0-0-{name}" for name in "abcd"]
    page.locator(".tile").first.hover()
    assert page.locator(".pinned").inner_text().startswith("ip-10-0-0-a.ec2.internal:")
