"""Comments are read back through cmark-gfm, the renderer that GitHub uses."""

import re
from xml.etree import ElementTree

import cmarkgfm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayplan
from bayplan.report import Style, markdown, render
from bayplan.report.escaping import printable
from bayplan.results.document import Card, CardFix, Cards, Document, Items, Section, Snippet, Table, Text
from tests.report import hostile
from tests.support.builders import deployment, node, nodes, obj, pod

GITHUB_LIMIT = 65_536
OURS = {
    "body",
    "h3",
    "h4",
    "p",
    "br",
    "strong",
    "em",
    "code",
    "pre",
    "ul",
    "li",
    "blockquote",
    "details",
    "summary",
    "sub",
}
OURS |= {"table", "thead", "tbody", "tr", "th", "td"}


def comment(answer, **style):
    return b"".join(render(answer, "markdown", Style(**style))).decode()


def shown(text):
    html = cmarkgfm.github_flavored_markdown_to_html(text, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<body>{html}</body>")


def words(element):
    return " ".join("".join(element.itertext()).split())


def assert_inert(page):
    assert {each.tag for each in page.iter()} <= OURS
    # GitHub makes mentions, references, emoji and formulas of any text outside code.
    prose = [each.tail or "" for each in page.iter()]
    prose += [each.text or "" for each in page.iter() if each.tag != "code"]
    assert not re.search(r"[@#$]|:\w+:", " ".join(prose))


def test_the_verdict_and_what_is_new_come_first_and_the_rest_is_folded():
    cluster = bayplan.load([*nodes(2), pod("old", cpu="99")])
    text = comment(bayplan.plan(cluster, deployment("web", cpu="5")))
    assert text.startswith("<!-- bayplan plan -->\n")
    page = shown(text)
    unfolded = " ".join(words(each) for each in page if each.tag != "details")
    assert unfolded.startswith("⛔ bayplan plan: blocked The change runs into 1 problem. Blocking (1) Deploy")
    assert "Pod/default/old" not in unfolded
    folds = {words(each[0]): words(each) for each in page.findall("details")}
    assert "Pod/default/old" in folds["Already there (1)"]
    assert "n1 NodeResourcesFit" in folds["What each node says"]


def test_an_unknown_verdict_gives_its_cause_first():
    operated = obj("example.com/v1", "Database", "db", "default", spec={"replicas": 3})
    cluster = bayplan.load([*nodes(1), pod("old", cpu="99")])
    page = shown(comment(bayplan.plan(cluster, [operated, deployment("web")])))
    assert words(page[2]) == "The answer hangs on what is not modelled (1)"
    assert words(page[4]) == "To answer without it: --assume-harmless Database/default/db"


def test_losses_and_runs():
    cluster = bayplan.load([node("a", zone="x"), node("b", cpu="1", zone="y"), deployment("web", cpu="2")])
    page = shown(comment(bayplan.fail(cluster, each="topology.kubernetes.io/zone", runs=2)))
    assert "It is blocked in 2 of 2 runs" in words(page.find("p"))
    assert [words(row) for row in page.find("table").findall("tbody/tr")] == [
        "topology.kubernetes.io/zone=x 1 blocked Deployment/default/web never",
        "topology.kubernetes.io/zone=y 1 ok 0s",
    ]


@pytest.mark.parametrize("verbose", [False, True])
def test_a_large_answer_is_shortened_and_says_so(verbose):
    change = [deployment(f"{'web-' * 12}{n}", cpu=str(5 + n)) for n in range(150)]
    text = comment(bayplan.plan(bayplan.load(nodes(5)), change), verbose=verbose, timeline=True)
    assert len(text.encode()) <= markdown.MAX_BYTES < GITHUB_LIMIT
    page = shown(text)
    told = sum(words(each).startswith("Deployment/") for each in page.findall("p"))
    assert told >= (50 if verbose else 10)
    assert f"And {150 - told} more." in words(page)
    assert "Some is left out" in words(page.find("p/sub"))


def test_no_text_is_long_enough_to_pass_the_limit_and_no_command_is_cut():
    long = "`字 " * 7000
    fixes = [CardFix(long, steps=[Snippet([f"kubectl delete {long}"], "sh")])] * 3
    cards = Cards([Card(long, ["code"], long, "bad", long, [Text(long)] * 4, fixes)] * 2)
    sections = [Section("Title", [cards, Items([long] * 2), Table(["a"], [[long]] * 2)])] * 3
    text = markdown.write(Document("plan", "1.34.3", "blocked", long, sections)).decode()
    assert len(text.encode()) <= markdown.MAX_BYTES
    assert "kubectl delete" not in text
    assert "Too long to show" in text
    assert_inert(shown(text))


def test_answers_about_hostile_objects_stay_text(tmp_path):
    for answer in hostile.answers(tmp_path).values():
        page = shown(comment(answer, timeline=True))
        assert_inert(page)
        assert hostile.HOSTILE.replace("/", "\\") in words(page)


PIECES = [
    *"`|\\*_~<>&[]()!#@$:-+=.'\" \n\t1aé",
    "```",
    "www.a.b",
    "http://a.b",
    "a@b.c",
    "&lt;",
    "1.",
    "\x1b",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, hostile.HOSTILE, hostile.CONTROLS]), min_size=1, max_size=6))
def test_any_text_reads_back_as_it_was(pieces):
    text = "".join(pieces).strip(" ") or "a"
    page = shown(markdown.write(hostile.document(text)).decode())
    assert_inert(page)
    expected = " ".join(printable(text).split())
    for path in ("p", "blockquote", "ul/li", "table/thead/tr/th", "p/strong"):
        assert words(page.find(path)) == expected
    assert [words(cell) for cell in page.find("table/tbody/tr")] == [f"{expected} 2", f"2 {expected}"]
    assert page.findall("details/pre/code")[1].text == f"{printable(text)}\n"


def test_fixes_are_shown_with_their_lines_and_commands():
    answer = bayplan.plan(bayplan.load(nodes(2)), deployment("web", cpu="5"))
    fixes, fold = answer.findings[0].fixes, shown(comment(answer)).find("details")
    assert words(fold[0]).startswith("Details and ")
    listings = [each.text for each in fold.iter("code")]
    for fix in fixes:
        assert f"{fix.summary} Trade-off: {fix.gives_up}" in words(fold)
    assert "\n".join(fixes[0].commands) + "\n" in listings
    assert not any("Node" in each for each in listings)
    assert "\n".join(fixes[0].edits[0].lines) in "".join(listings)
