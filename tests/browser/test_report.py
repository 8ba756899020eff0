"""The HTML report in Chromium."""

import re
import shutil
from pathlib import Path

import pytest

import bayplan
from bayplan.report import html
from bayplan.report.escaping import printable
from tests.browser.reading import column
from tests.report import hostile
from tests.support.builders import deployment, node, pod, running

pytestmark = pytest.mark.browser

REFUSALS = "#what-each-node-says"


@pytest.fixture(scope="module")
def blocked():
    nodes = [node(f"n{n}", cpu=str(n), zone=f"z{n % 2}") for n in range(1, 21)]
    cluster = bayplan.load([*nodes, running("p", "n2", cpu="1"), pod("old", cpu="99")])
    return bayplan.plan(cluster, [deployment("big", cpu="32"), deployment("web", 3)])


def test_search(visit, blocked):
    page = visit(blocked)
    search = page.locator(REFUSALS).get_by_role("searchbox")
    search.fill("N17 fit")
    assert column(page, REFUSALS) == ["n17"]
    assert page.locator(REFUSALS).get_by_role("status").inner_text() == "1 of 20 match"
    search.fill("nothing like it")
    assert column(page, REFUSALS) == []
    search.fill("")
    assert len(column(page, REFUSALS)) == 15
    page.locator(REFUSALS).get_by_role("button", name="Show more").click()
    assert len(column(page, REFUSALS)) == 20


def test_sort_takes_in_the_rows_that_are_not_shown(visit, blocked):
    page = visit(blocked)
    header = page.locator("#nodes th").first
    header.get_by_role("button").click()
    assert column(page, "#nodes")[:3] == ["n1", "n2", "n3"]
    header.get_by_role("button").click()
    assert column(page, "#nodes")[:3] == ["n20", "n19", "n18"]
    assert header.get_attribute("aria-sort") == "descending"
    page.locator("#nodes").get_by_role("button", name="cpu").click()
    assert column(page, "#nodes", 3)[0] == "50% of 2"


def test_open_a_finding_and_choose_a_pod(visit, blocked):
    page = visit(blocked)
    assert page.locator("#blocking .inside").is_visible()
    assert not page.locator("#already-there .inside").is_visible()
    page.locator("#already-there summary").click()
    assert "99" in page.locator("#already-there .inside").inner_text()
    page.locator(REFUSALS).get_by_role("combobox").select_option(label="Pod/default/old")
    assert "99" in column(page, REFUSALS, 3)[0]


def test_everything_is_reached_and_worked_by_keyboard(visit, blocked):
    page = visit(blocked)

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#already-there summary")
    page.keyboard.press("Enter")
    assert page.locator("#already-there .inside").is_visible()
    tab_to("figure:has-text('default/web') svg")
    page.keyboard.press("End")
    assert page.locator("figure:has-text('default/web') .readout").inner_text() == "At 10s: 3 ready"
    tab_to("#nodes select")
    page.keyboard.press("ArrowDown")
    assert page.locator(".tile:has(b:text-is('n2')) span").inner_text() == "0%"
    tab_to(".map")
    visited = []
    for key in ("ArrowRight", "ArrowDown", "ArrowUp", "End"):
        page.keyboard.press(key)
        visited.append(page.locator("#nodes .readout").inner_text().partition(":")[0])
    assert visited == ["n12", "n18", "n12", "n9"]
    tab_to("#nodes input")
    page.keyboard.type("n2 50%")
    assert column(page, "#nodes") == ["n2"]


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_light_and_dark_are_legible_and_can_be_switched(visit, blocked, scheme):
    page = visit(blocked, color_scheme=scheme)

    def light(selector, name):
        return luminance(page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{name}"))

    ground = light("body", "backgroundColor")
    assert (ground > 0.5) == (scheme == "light")
    for selector in ("h1", ".dim", "td.bad", ".tag"):
        darker, lighter = sorted((ground, light(selector, "color")))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5
    page.get_by_role("button", name="Light / dark").click()
    assert (light("body", "backgroundColor") > 0.5) == (scheme == "dark")


def test_a_phone_need_not_scroll_sideways(visit, blocked):
    page = visit(blocked, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_findings_need_no_script(visit, blocked):
    page = visit(blocked, java_script_enabled=False)
    assert "Deployment/default/big" in page.locator("#blocking").inner_text()


def assert_inert(page):
    assert page.title().startswith("bayplan ")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_hostile_text_in_every_field_stays_text(visit):
    given = hostile.HOSTILE + hostile.CONTROLS
    page, text = visit(html.write(hostile.document(given))), printable(given)
    page.locator("summary").click()
    page.get_by_role("button", name="Number").click()
    page.get_by_role("searchbox").fill("</script> 10")
    assert column(page, "#all") == [f"{text} 10"]
    page.locator(".tile").hover()
    # Near its top, as the chart moves up when one line of readout replaces this long note.
    page.locator("svg").hover(position={"x": 170, "y": 10})
    fields = "h1, blockquote, li, .title strong, .tag, .place, .sentence, .fix p, pre, option, th, figcaption"
    for selector in (*fields.split(", "), "figure .legend", ".map h3", ".tile b", ".pinned"):
        assert text in page.locator(selector).first.text_content(), selector
    assert_inert(page)


def test_answers_about_hostile_objects(visit, tmp_path):
    for answer in hostile.answers(tmp_path).values():
        page = visit(answer)
        for summary in page.locator("details:not([open]) > summary").all()[::-1]:
            summary.click()
        page.locator("#nodes th button").first.click()
        assert column(page, "#nodes")[0] == "n0 " + hostile.HOSTILE.replace("/", "\\")
        assert_inert(page)


def test_a_command_is_copied_exactly(visit):
    page = visit(
        html.write(hostile.document(hostile.HOSTILE)), permissions=["clipboard-read", "clipboard-write"]
    )
    page.locator("summary").click()
    page.get_by_role("button", name="Copy", exact=True).click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == hostile.HOSTILE


def test_the_policy_stops_markup_that_slipped_in(visit):
    page = html.write(hostile.document("a")).replace(
        b"<main>", b"<main><script>document.title='run'</script>"
    )
    assert visit(page).title() == "bayplan plan: blocked"
    assert "Content Security Policy" in visit.trouble.pop()


def test_five_thousand_nodes(visit):
    nodes = [node(f"n{n}", cpu=f"{4000 + n}m", zone=f"z{n % 3}") for n in range(5000)]
    page = visit(bayplan.plan(bayplan.load(nodes), [deployment("big", cpu="32"), deployment("web", 50)]))
    assert page.locator(".tile").count() == 5000
    assert column(page, REFUSALS)[0] == "n4999"
    page.locator(REFUSALS).get_by_role("searchbox").fill("n1234")
    assert "5.234" in column(page, REFUSALS, 3)[0]
    page.locator("#nodes th button").first.click()
    assert column(page, "#nodes")[:2] == ["n0", "n1"]
    # Only what is looked at is drawn.
    assert page.locator("tr").count() < 50


def test_a_finding_shows_its_fixes(visit):
    answer = bayplan.plan(bayplan.load(node("a")), deployment("web", cpu="5"))
    page, fix = visit(answer), answer.findings[0].fixes[0]
    shown = page.locator(".fix").first
    assert fix.summary in shown.inner_text()
    assert shown.locator(".added").all_text_contents() == [
        each for each in fix.edits[0].lines if each[0] == "+"
    ]
    assert shown.locator(".sh pre").text_content().splitlines() == list(fix.commands)


def test_replay_compares_policies_in_charts(visit, tmp_path):
    examples = Path(__file__).parents[2] / "examples/replay"
    name = hostile.HOSTILE.replace("/", "\\")
    packing = shutil.copy(examples / "most-allocated.yaml", tmp_path / f"{name}.yaml")
    configs = [examples / "least-allocated.yaml", packing]
    page = visit(
        bayplan.replay(bayplan.load(examples / "cluster.yaml"), examples / "jobs.csv", configs=configs)
    )
    assert page.locator("#comparison tr:has-text('Wait, longest') td").all_inner_texts()[1:] == [
        "5h20m",
        "0s",
    ]
    chart = page.locator("figure:has-text('Wait by percentile')")
    chart.locator("svg").press("End")
    assert chart.locator(".legend span").all_text_contents() == ["least-allocated 5h20m", f"{name} 0s"]
    assert column(page, "#longest-waits")[0] == "train"
    assert_inert(page)
