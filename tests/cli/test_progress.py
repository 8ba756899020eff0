"""Progress, on a clock that the tests move."""

import fcntl
import io
import os
import pty
import struct
import termios

import pytest

import bayplan
from bayplan.cli.progress import LoggedProgress, TerminalProgress
from bayplan.progress import announce, elaborate, listener, step
from tests.support.builders import HOST, deployment, node, nodes, write


def play(display, ends_at, activities):
    """A run that lasts so many seconds, and announces each activity at the second that is its key."""
    clock = [0.0]

    def has_ended(seconds):
        clock[0] += seconds
        for at, activity in activities.items():
            if at <= clock[0]:
                display.tell(*activity)
        return clock[0] >= ends_at

    display.follow(has_ended, lambda: clock[0])


def logged(ends_at, activities):
    log = io.StringIO()
    play(LoggedProgress(log), ends_at, activities)
    return log.getvalue()


def test_a_log_gets_a_line_now_and_then():
    activities = {
        0: ("Reading a\x1b[2J\n", 0, 0),
        25: ("Loss 2 of 4", 1, 4),
        45: ("", 0, 0),
        65: ("Done", 0, 0),
    }
    lines = logged(80, activities).splitlines()
    assert lines[1:] == ["progress: 30s 25% Loss 2 of 4", "progress: 70s Done"]
    assert lines[0].startswith("progress: 10s Reading a")
    assert lines[0].isprintable()


def test_a_short_run_logs_nothing():
    assert logged(9, {0: ("Reading", 0, 0)}) == ""


def test_a_terminal_has_one_line_that_fits_and_is_wiped():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 20, 0, 0))
    screen = io.StringIO()
    screen.fileno = lambda: theirs
    play(TerminalProgress(screen), 1.3, {0: ("A label that is far too long", 1, 2), 1.1: ("Short", 0, 0)})
    os.close(ours)
    os.close(theirs)
    assert screen.getvalue().split("\r") == ["", "  1s 50% A label th", "  1s Short".ljust(19), " " * 10, ""]


@pytest.fixture
def told():
    heard = []
    token = listener.set(lambda *activity: heard.append(activity))
    yield heard
    listener.reset(token)


def labels(told):
    return [label for label, _, _ in told]


def test_a_step_keeps_its_label_and_its_share(told):
    with step("Run 2 of 4", 1, 4):
        announce("Draining", 5, 9)
        elaborate("halfway")
        announce("")
    announce("Next")
    assert told[1:] == [
        ("Run 2 of 4; draining", 1, 4),
        ("Run 2 of 4; draining: halfway", 1, 4),
        ("", 0, 0),
        ("Next", 0, 0),
    ]


@pytest.mark.parametrize("workers", [1, 2])
def test_each_tells_the_losses_that_have_blocked_so_far(told, workers):
    pinned = [deployment(f"on-{n}", nodeSelector={HOST: host}) for n, host in enumerate(["n0", "n2", "n2"])]
    bayplan.fail(bayplan.load([*nodes(4), *pinned], workers=workers), each=HOST, runs=1)
    assert [each for each in told if each[0].startswith("Loss") and ";" not in each[0]] == [
        ("Loss 1 of 4", 0, 4),
        ("Loss 2 of 4, 1 blocked so far, worst n0 (Deployment/default/on-0)", 1, 4),
        ("Loss 3 of 4, 1 blocked so far, worst n0 (Deployment/default/on-0)", 2, 4),
        (
            "Loss 4 of 4, 2 blocked so far, worst n2 (Deployment/default/on-1 and Deployment/default/on-2)",
            3,
            4,
        ),
    ]
    assert labels(told)[-1].startswith("Looking for fixes")


def test_loading_and_a_long_run_say_how_far_they_are(told, tmp_path):
    cluster = bayplan.load(write(tmp_path / "cluster.json", *nodes(5, cpu="64")))
    assert labels(told)[0] == f"Reading {tmp_path / 'cluster.json'}"
    bayplan.plan(cluster, deployment("web", 500), runs=1)
    assert any(label.startswith("Playing the change: 1,") for label in labels(told))


def test_size_says_which_mix_it_tries(told):
    bayplan.size(bayplan.load(node("a")), deployment("web", 9, cpu="3"), like=["a"])
    assert any(label.startswith("Trying mix ") for label in labels(told))


@pytest.mark.parametrize("rolling", [False, True])
def test_a_drain_says_which_node_it_has_come_to(told, rolling):
    bayplan.drain(bayplan.load(nodes(4)), ["n0", "n1", "n2"], rolling=rolling, runs=1)
    assert [each for each in told if each[0].startswith("Draining node")] == [
        (f"Draining node {done + 1} of 3", done, 3) for done in range(3)
    ]
