"""Independent runs give the same bytes wherever they are played."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import distributed
import pytest
from click.testing import CliRunner

import bayplan
from bayplan.cli.commands import bayplan as command
from bayplan.engine import workers
from bayplan.manifests.reader import collector_paused
from bayplan.simulation.world import World
from tests.support.answers import heed_ctrl_c
from tests.support.builders import deployment, node, write

HOST = "kubernetes.io/hostname"
PATIENCE_S = 120


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    hosts = [node(f"n{number}", cpu=str(2 + number % 3)) for number in range(8)]
    apps = [deployment(f"app{number}", 1 + number, cpu="900m") for number in range(6)]
    cluster = write(tmp_path_factory.mktemp("sweep") / "cluster.json", *hosts, *apps)
    patch = 'deploy/app0={"spec":{"replicas":2}}'
    return ["fail", "-c", str(cluster), "--patch", patch, "--each", HOST, "--runs", "3", "-o", "json"]


def answer(arguments, *more):
    result = CliRunner().invoke(command, [*arguments, *more])
    assert result.exit_code == 1, result.stderr
    return result.stdout_bytes


def eventually(test):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := test()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("platform", [sys.platform, "darwin"], ids=["forked", "spawned"])
def test_processes_give_the_same_bytes(sweep, platform, monkeypatch):
    alone = answer(sweep, "--workers", "1")
    monkeypatch.setattr(workers, "sys", type("sys", (), {"platform": platform}))
    assert answer(sweep, "--workers", "2") == alone


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can run a local function")
@pytest.mark.parametrize(("worth_s", "played_here"), [(100, 10), (2, 1)])
def test_unasked_processes_start_only_once_enough_work_is_left(worth_s, played_here, monkeypatch):
    ticks = itertools.count(1)
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(workers, "_WORTH_SPREADING_S", worth_s)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    pids = workers.run_all(bayplan.load(node("n0"), workers=None)._loaded, range(10), lambda *_: os.getpid())
    assert list(pids).count(os.getpid()) == played_here


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can run a local function")
def test_the_runs_of_a_process_that_dies_are_played_again():
    parent = os.getpid()

    def task(_cluster, item):
        if item == 20 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return item, os.getpid()

    results = list(workers.run_all(bayplan.load(node("n0"), workers=2)._loaded, range(40), task))
    assert [item for item, _ in results] == list(range(40))
    assert results[20][1] == parent


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can run a local function")
def test_ctrl_c_does_not_reach_a_worker_that_is_still_starting(monkeypatch):
    start = workers._start_worker

    def interrupted(*arguments):
        os.kill(os.getpid(), signal.SIGINT)
        start(*arguments)

    monkeypatch.setattr(workers, "_start_worker", interrupted)
    pids = workers.run_all(bayplan.load(node("n0"), workers=2)._loaded, range(4), lambda *_: os.getpid())
    assert os.getpid() not in list(pids)


HALFWAY = """
import multiprocessing, os, signal, sys, time
from multiprocessing.connection import Connection
import bayplan
from bayplan.engine.workers import run_all
from tests.support.builders import node

parent, ending = os.getpid(), sys.argv[1]

def send_half(pipe, data, send=Connection._send):
    send(pipe, data[: len(data) // 2])
    if ending == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending == "ctrl-c":
        os.kill(parent, signal.SIGINT)
    time.sleep(3600)

def task(_cluster, item):
    if item == 3 and os.getpid() != parent:
        Connection._send = send_half
    return item

def stuck(_cluster, item):
    time.sleep(3600 * item)

cluster = bayplan.load(node("n0"), workers=2)._loaded
if ending == "held":
    held = run_all(cluster, range(4), stuck)
    next(held)
elif ending == "left":
    results = run_all(cluster, range(4), stuck)
    next(results)
    results.close()
    assert not multiprocessing.active_children()
else:
    try:
        assert list(run_all(cluster, range(4), task)) == [0, 1, 2, 3] and ending == "dies"
    except KeyboardInterrupt:
        assert ending == "ctrl-c"
    assert not multiprocessing.active_children()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can run a local function")
@pytest.mark.parametrize(
    "ending",
    [
        pytest.param("dies", id="a worker dies halfway through a result"),
        pytest.param("ctrl-c", id="Ctrl-C halfway through a result"),
        pytest.param("left", id="the caller has seen enough"),
        pytest.param("held", id="Python exits with results unread"),
    ],
)
def test_no_ending_waits_for_a_worker(ending):
    done = subprocess.run(
        [sys.executable, "-c", HALFWAY, ending],
        capture_output=True,
        cwd=Path(__file__).parents[2],
        preexec_fn=heed_ctrl_c,
        timeout=PATIENCE_S,
    )
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can run a local function")
def test_a_run_that_raises_does_so_in_its_turn():
    def task(_cluster, item):
        if item == 21:
            raise bayplan.InputError("no such node")
        return item

    results = workers.run_all(bayplan.load(node("n0"), workers=2)._loaded, range(100), task)
    assert [next(results) for _ in range(21)] == list(range(21))
    with pytest.raises(bayplan.InputError, match="no such node"):
        next(results)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_ctrl_c_ends_the_workers_too(sweep):
    endless = [sys.executable, "-m", "bayplan", *sweep, "--runs", "10000", "--workers", "2"]
    with subprocess.Popen(
        endless,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_ctrl_c,
    ) as process:
        try:
            listed = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            eventually(lambda: len(listed.read_text().split()) == 2)
            children = listed.read_text().split()
            os.killpg(process.pid, signal.SIGINT)
            assert process.communicate(timeout=PATIENCE_S)[1] == b""
        finally:
            process.kill()
    assert process.returncode == 130
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def test_dask_gives_the_same_bytes_although_a_worker_is_killed(sweep, tmp_path):
    sweep, address = [*sweep, "--runs", "12"], free_address()

    def start(*arguments, **options):
        process = stack.enter_context(
            subprocess.Popen([sys.executable, "-m", *arguments], cwd=tmp_path, **options)
        )
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        local = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        start("dask", "scheduler", "--host", address, *local, stderr=subprocess.DEVNULL)
        worker = "dask", "worker", address, "--host", "127.0.0.1", "--no-nanny", *local
        started = {each.pid: each for each in (start(*worker, stderr=subprocess.DEVNULL) for _ in range(2))}
        client = stack.enter_context(distributed.Client(address, timeout=PATIENCE_S, set_as_default=False))
        client.wait_for_workers(2, timeout=PATIENCE_S)
        pids = client.run(os.getpid)
        asking = start("bayplan", *sweep, "--dask", address, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

        def busy():
            assert asking.poll() is None, asking.stderr.read().decode()
            return [name for name, tasks in client.processing().items() if tasks]

        started[pids[eventually(busy)[0]]].kill()
        output, errors = asking.communicate(timeout=PATIENCE_S)
        # On a busy machine it lasts long enough to tell its progress.
        complaints = [line for line in errors.splitlines() if not line.startswith(b"progress: ")]
        assert (asking.returncode, complaints) == (1, []), errors.decode()
        (kept,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        assert not any(name.startswith("bayplan") for name in kept)
    assert output == answer(sweep, "--workers", "1")


def test_an_address_without_a_scheduler_is_bad_input(sweep, monkeypatch):
    monkeypatch.setattr("bayplan.engine.dask.sending._CONNECT_S", 0.2)
    result = CliRunner().invoke(command, [*sweep, "--dask", free_address()])
    assert result.exit_code == 2
    assert "no Dask scheduler answers at tcp://127.0.0.1:" in result.stderr


def test_the_world_of_a_loss_is_freed_without_the_collector(monkeypatch):
    stores, close = [], World.close
    monkeypatch.setattr(World, "close", lambda world: (stores.append(weakref.ref(world.store)), close(world)))
    cluster = bayplan.load(node("a"), node("b"), deployment("web", 2), workers=1)
    with collector_paused():
        assert bayplan.fail(cluster, each=HOST, runs=1, fixes=False).verdict == "ok"
        assert [each() for each in stores] == [None, None]
