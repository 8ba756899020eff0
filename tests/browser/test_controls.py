"""The bar of sections, the buttons and the charts of a page, and how it prints."""

import pytest

import bayplan
from bayplan.report import html
from bayplan.results.document import (
    Alternative,
    Alternatives,
    Card,
    Cards,
    Chart,
    Charts,
    Document,
    Section,
    Series,
    Snippet,
    Table,
    Text,
)
from tests.browser.reading import column, cut_off, focused
from tests.support.builders import HOST, deployment, node, nodes

pytestmark = pytest.mark.browser


def page_of(**blocks):
    sections = [Section(title.replace("_", " "), [block]) for title, block in blocks.items()]
    return html.write(Document("plan", "1.34.3", "blocked", "No.", sections))


def table(name, rows):
    return Table(("Name", "Words"), [(f"{name}-{n}", "some words") for n in range(rows)])


LONG = page_of(
    rows=table("row", 100),
    cards=Cards([Card(f"card-{n}", [], "", "warn", "Late.", [table(f"in{n}", 1)]) for n in range(25)]),
    charts=Charts([Chart(f"chart-{n}", [Series("ready", [(0, 1), (5, 2)])]) for n in range(8)]),
    pods=Alternatives("Pod", [Alternative(f"pod-{n}", [table(f"of{n}", 20)]) for n in range(3)]),
)


@pytest.mark.parametrize("width", [360, 1280])
def test_the_bar_shows_every_section_and_covers_none(visit, width):
    titles = {f"a_section_with_the_letter_{letter}": table("row", 15) for letter in "abcdefghijkl"}
    page = visit(page_of(**titles), viewport={"width": width, "height": 700})
    assert page.locator("nav a:visible").count() == 12
    assert cut_off(page, "nav a") == []
    page.locator("nav a").nth(5).click()
    bar, title = page.locator("nav").bounding_box(), page.locator("h2").nth(5).bounding_box()
    assert max(0, bar["y"] + bar["height"]) <= title["y"] < 350


def test_copied_turns_back_into_copy(visit):
    page = visit(page_of(code=Snippet(["true"], "sh")), permissions=["clipboard-write"])
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    page.clock.run_for(2000)
    assert page.locator(".code button").inner_text() == "Copy"


def test_show_more_hands_the_focus_to_the_first_new_item(visit):
    page = visit(LONG)
    for section, first in (("rows", "row-15"), ("rows", "row-45"), ("cards", "card-10")):
        page.locator(f"#{section}").get_by_role("button", name="Show more").press("Enter")
        assert focused(page).split()[0] == first
    page.locator("#charts").get_by_role("button", name="Show more").press("Enter")
    assert page.locator("svg:focus").get_attribute("aria-label") == "chart-6"


def test_a_search_unfolds_the_card_that_has_its_words_inside(visit):
    page = visit(
        page_of(cards=Cards([Card(f"c{n}", [], "", "", "Late.", [Text(f"x{n}")]) for n in range(5)]))
    )
    page.get_by_role("searchbox").fill("x3")
    assert page.locator(".inside:visible").all_inner_texts() == ["x3"]
    page.get_by_role("searchbox").fill("")
    assert page.locator(".inside:visible").count() == 0
    page.get_by_role("button", name="Open all").click()
    assert page.locator(".inside:visible").count() == 5


def test_many_causes_are_all_on_the_first_screen(visit):
    details = [Text("A long story.")] * 20
    cards = [Card(f"c{n}", [], "", "bad", "It waits.", details, cause=f"Fix: {n}.") for n in range(5)]
    page = visit(page_of(causes=Cards(cards)), viewport={"width": 1280, "height": 800})
    assert page.locator(".cause:visible").all_inner_texts() == [f"Fix: {n}." for n in range(5)]
    assert page.locator(".card").last.bounding_box()["y"] < 750
    page.locator("summary").first.click()
    assert page.locator(".cause:visible").count() == 4


def test_of_findings_that_are_alike_one_is_unfolded(visit):
    cards = [Card(f"c{n}", [], "", "bad", "It waits.", [Text("Why.")], likeness=n < 4) for n in range(5)]
    assert visit(page_of(causes=Cards(cards))).locator("[open] strong").all_inner_texts() == ["c0", "c4"]


def printed(page):
    """The text that the printer is given."""
    page.evaluate(
        """addEventListener("beforeprint", () => {
            const pods = [...document.querySelectorAll(".choice > div:not([hidden]) > h3")];
            window.onPaper = [document.body.innerText, ...pods.map(each => each.textContent)].join(" ");
        })"""
    )
    assert page.pdf().startswith(b"%PDF")
    return page.evaluate("window.onPaper")


def test_printing_drops_nothing_and_leaves_the_page_as_it_was(visit):
    page = visit(LONG)
    before = page.locator("body").inner_text()
    words = set(printed(page).split())
    assert words >= {f"row-{n}" for n in range(100)} | {f"in{n}-0" for n in range(25)}
    assert words >= {"chart-7", "pod-2", "of2-19"}
    assert page.locator("body").inner_text() == before
    assert len(column(page, "#rows")) == 15


def test_paper_says_what_it_leaves_out(visit):
    options = [Alternative(f"pod-{n}", [table(f"of{n}", rows)]) for n, rows in enumerate((2, 2001))]
    page = visit(page_of(rows=table("row", 30), pods=Alternatives("Pod", options)))
    page.get_by_role("searchbox").fill("row-29")
    text = printed(page)
    assert "1 of 30 match “row-29”" in text
    assert "1 more would not fit. Choose one to print it." in text


def test_no_column_is_cut_from_paper(visit):
    header = [f"NodeResourcesPlugin{n}" for n in range(6)]
    page = visit(
        page_of(rows=Table(header, [["x" * 60, *["100"] * 5]])), viewport={"width": 700, "height": 900}
    )
    page.emulate_media(media="print")
    assert page.locator("th:visible").count() == 6
    assert cut_off(page, ":is(th, td)") == []


def test_the_head_of_a_table_is_plain_text_on_paper(visit):
    page = visit(page_of(rows=table("row", 2)))
    page.emulate_media(media="print")
    head = page.locator("th").first
    assert not head.locator("button").is_visible()
    assert head.evaluate("e => getComputedStyle(e, '::before').content") == '"Name"'


def test_a_workload_that_never_recovers_has_a_chart_of_its_own_kind(visit):
    apart = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "apart"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    cluster = bayplan.load([*nodes(3), deployment("apart", 3, affinity=affinity), deployment("web", 3)])
    answer = bayplan.fail(cluster, "n0", runs=1)
    # It only warns, so no blocking finding marks it out.
    assert answer.verdict == "ok"
    page = visit(answer)
    stuck, recovers = page.locator("figure").all()
    assert stuck.locator("figcaption").inner_text() == "Deployment/default/apart stays short"
    assert stuck.locator(".missing").bounding_box()["height"] > 10
    assert recovers.locator(".missing, .arrow, .tag").count() == 0
    assert recovers.locator(".readout").inner_text().startswith("3 of 3 ready after ")
    assert (
        len({each.locator(".line").evaluate("e => getComputedStyle(e).stroke") for each in (stuck, recovers)})
        == 2
    )


def test_a_stalled_rollout_is_not_charted_as_healthy(visit):
    cluster = bayplan.load([node("a"), deployment("web", cpu="3", image="a:1")])
    page = visit(bayplan.plan(cluster, deployment("web", cpu="3", image="a:2"), fixes=False))
    assert page.locator("figcaption .tag").inner_text() == "never finishes"
