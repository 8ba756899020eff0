"""The losses of `fail --each`, in Chromium."""

import pytest

import bayplan
from bayplan.report import Style, render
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
    opener = page.locator(LOSSES).get_by_role("button", name=f"{ZONE}=b", exact=True)
    opener.press("Enter")
    shown = page.locator(f"{LOSSES} .opened").inner_text()
    assert opener.get_attribute("aria-expanded") == "true"
    assert zones.losses[1].findings[0].message in shown
    assert "machine-b0 and machine-b1" in shown
    assert "for good" in shown
    assert "in-a" not in shown
    opener.press("Enter")
    page.locator(LOSSES).get_by_role("button", name=f"{ZONE}=c", exact=True).click()
    assert "No workload is hit." in page.locator(f"{LOSSES} .opened").inner_text()


def test_an_open_loss_stays_under_its_row_through_a_sort(visit, zones):
    page = visit(zones)
    page.locator(LOSSES).get_by_role("button", name=f"{ZONE}=b", exact=True).click()
    for _ in range(2):
        page.locator(f"{LOSSES} th button").first.click()
    assert names(page, LOSSES) == [f"{ZONE}={zone}" for zone in "dcba"]
    assert page.locator(f"{LOSSES} tr:has(+ .opened) .opener").inner_text() == f"{ZONE}=b"


def test_a_search_finds_and_shows_a_hidden_name(visit, zones):
    page = visit(zones)
    assert "and 4 more" in page.locator(LOSSES).inner_text()
    assert "in-a-5" not in page.locator(LOSSES).inner_text()
    search(page, LOSSES, "IN-A-5")
    assert names(page, LOSSES) == [f"{ZONE}=a"]
    assert page.locator("mark").all_inner_texts() == ["Deployment/default/in-a-5"]
    search(page, LOSSES, "machine-c1")
    assert names(page, LOSSES) == [f"{ZONE}=c"]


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
    page.locator(LOSSES).get_by_role("button", name=f"{HOST}={last}", exact=True).click()
    assert "Deployment/default/web" in page.locator(f"{LOSSES} .opened").inner_text()
    assert names(page, WORKLOADS) == ["Deployment/default/db", "Deployment/default/web"]
    page.locator(f"{WORKLOADS} .opener").last.click()
    page.locator(f"{WORKLOADS} .opened").get_by_role("searchbox").fill(last)
    assert last in page.locator(f"{WORKLOADS} .opened td td:first-child").all_inner_texts()
