"""The losses of `fail --each`, in Chromium."""

import pytest

import bayplan
from bayplan.report import Style, render
from tests.browser.reading import cut_off
from tests.support.builders import HOST, ZONE, deployment, node

pytestmark = pytest.mark.browser

LOSSES, WORKLOADS = "#losses", "#workloads-against-losses"
TOP_ROWS = "> div > .panel > table > tbody > tr:not(.opened)"


@pytest.fixture(scope="module")
def zones():
    """Zone a has six workloads to itself, zone b one, and zone c none."""
    pinned = [deployment(f"in-a-{n}", nodeSelector={ZONE: "a"}) for n in range(6)]
    machines = [node(f"machine-{zone}{n}", zone=zone) for zone in "abcd" for n in range(2)]
    cluster = bayplan.load([*machines, *pinned, deployment("in-b", nodeSelector={ZONE: "b"})])
    return bayplan.fail(cluster, each=ZONE, fixes=False, runs=1)


def names(page, section):
    return page.locator(f"{section} {TOP_ROWS} > td > .opener").all_inner_texts()


def search(page, section, words):
    page.locator(section).get_by_role("searchbox").first.fill(words)


def test_every_loss_opens_and_closes(visit, zones):
    page = visit(zones)
    opener = page.locator(LOSSES).get_by_role("button", name="b", exact=True)
    opener.press("Enter")
    shown = page.locator(f"{LOSSES} .opened").inner_text()
    assert opener.get_attribute("aria-expanded") == "true"
    finding = zones.losses[1].findings[0]
    assert finding.summary in shown
    assert "machine-b0 and machine-b1" in shown
    assert "for good" in shown
    assert "in-a" not in shown
    page.locator(f"{LOSSES} .opened .opener").first.click()
    assert page.locator(f"{LOSSES} .opened .opened p").all_inner_texts() == list(finding.details) != []
    opener.press("Enter")
    page.locator(LOSSES).get_by_role("button", name="c", exact=True).click()
    assert "No workload is hit." in page.locator(f"{LOSSES} .opened").inner_text()


def test_an_open_loss_stays_under_its_row_through_a_sort(visit, zones):
    page = visit(zones)
    page.locator(LOSSES).get_by_role("button", name="b", exact=True).click()
    for _ in range(2):
        page.locator(f"{LOSSES} th button").first.click()
    assert names(page, LOSSES) == list("dcba")
    assert page.locator(f"{LOSSES} tr:has(+ .opened) .opener").inner_text() == "b"


def test_a_search_finds_and_shows_a_hidden_name(visit, zones):
    page = visit(zones)
    assert "and 4 more" in page.locator(LOSSES).inner_text()
    assert "in-a-5" not in page.locator(LOSSES).inner_text()
    search(page, LOSSES, "IN-A-5")
    assert names(page, LOSSES) == ["a"]
    assert page.locator("mark").all_inner_texts() == ["Deployment/default/in-a-5"]
    search(page, LOSSES, "machine-c1")
    assert names(page, LOSSES) == ["c"]


def test_all_losses_open_at_once(visit, zones):
    page = visit(zones)
    opened = page.locator(f"{LOSSES} > div > .panel > table > tbody > .opened")
    page.locator(LOSSES).get_by_role("button", name="Open all").click()
    assert [text.split()[1] for text in opened.all_inner_texts()] == [f"machine-{zone}0" for zone in "abcd"]
    page.locator(LOSSES).get_by_role("button", name="a", exact=True).click()
    search(page, LOSSES, "machine")
    assert opened.count() == 3
    page.locator(LOSSES).get_by_role("button", name="Close all").click()
    assert opened.count() == 0


def test_a_loss_sorts_the_workloads_by_harm(visit, zones):
    page = visit(zones)
    for _ in range(2):
        page.locator(WORKLOADS).locator("th button").nth(2).click()
        assert names(page, WORKLOADS)[0] == "Deployment/default/in-b"


@pytest.mark.parametrize("width", [360, 768, 1280])
def test_no_column_is_out_of_sight(visit, zones, width):
    page = visit(zones, viewport={"width": width, "height": 700})
    for section in (LOSSES, WORKLOADS):
        page.locator(section).get_by_role("button", name="Open all").click()
    assert page.locator(".opened td:visible").count() > 50
    assert cut_off(page, "td") == []


def test_a_phone_need_not_scroll_sideways(visit, zones):
    page = visit(zones, viewport={"width": 360, "height": 700})
    page.locator(".opener").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_five_hundred_losses(visit):
    hosts = [node(f"n{n}", labels={"pair": str(n // 2)}) for n in range(500)]
    cluster = bayplan.load([*hosts, deployment("web", 500), deployment("db", nodeSelector={HOST: "n321"})])
    answer = bayplan.fail(cluster, each=HOST, fixes=False, runs=1)
    assert len(b"".join(render(answer, "html", Style()))) < 400_000
    page = visit(answer)
    assert page.locator("tr").count() < 80
    last = answer.impacts[-1].domain.partition("=")[2]
    search(page, LOSSES, f"={last}")
    page.locator(LOSSES).get_by_role("button", name=last, exact=True).click()
    assert "Deployment/default/web" in page.locator(f"{LOSSES} .opened").inner_text()
    assert names(page, WORKLOADS) == ["Deployment/default/db", "Deployment/default/web"]
    page.locator(f"{WORKLOADS} .opener").last.click()
    page.locator(f"{WORKLOADS} .opened").get_by_role("searchbox").fill(last)
    assert last in page.locator(f"{WORKLOADS} .opened td td:first-child").all_inner_texts()
