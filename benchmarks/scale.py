"""bayplan at Kubernetes' stated limit, and how its cost grows: python -m benchmarks.scale [PART...]"""

import gc
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

import bayplan
from benchmarks import clusters
from benchmarks.timing import BAYPLAN, ONE_RUN, compile_package, median_of, timed
from tests.support.builders import HOST

NODES, PODS = 5000, 150_000
ROLL = '--patch=deploy/web={"spec":{"template":{"metadata":{"annotations":{"release":"2"}}}}}'
# What is measured, the cluster, its larger size, and the command.
GROWTH = (
    ("Loading a dump", "snapshot", (NODES, PODS), ["plan"]),
    ("Placing", "basic", (NODES, 100_000), ["plan"]),
    ("Placing with affinity", "affinity", (NODES, 50_000), ["plan"]),
    ("Rolling one Deployment", "one_deployment", (1000, 10_000), ["plan", ROLL]),
    ("The same, with its timeline", "one_deployment", (1000, 10_000), ["plan", ROLL, "--timeline"]),
    (
        "Draining a zone under 5,000 budgets",
        "budgets",
        (1000, 10_000),
        ["drain", "-l", f"{clusters.ZONE}=zone-0"],
    ),
    ("Pods that fit nowhere", "nowhere", (1000, 10_000), ["plan"]),
)


def _write(path, shape, nodes, pods, indent, options):
    with path.open("w") as stream:
        clusters.write(stream, clusters.SHAPES[shape](nodes, pods, **options), indent)


def written(folder, shape="snapshot", nodes=NODES, pods=PODS, indent=None, **options):
    """By another process, since a child's peak memory is never reported as less than its parent's."""
    path = Path(folder, "cluster.json")
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write, path, shape, nodes, pods, indent, options).result()
    return path


def shown(timing):
    return f"{timing.seconds:.2f} s, {timing.megabytes:,.0f} MB"


def limit(folder):
    path = written(folder)
    ours = median_of(3, [BAYPLAN, "drain", "-c", path, "node-00001", *ONE_RUN, "-o", "json"])
    plain = median_of(3, [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path])
    yield f"drain on {path.stat().st_size / 1e6:.0f} MB: {shown(ours)}; json.load: {shown(plain)}"


def forks(folder):
    path = written(folder)
    began = time.perf_counter()
    cluster = bayplan.load(path)
    load = time.perf_counter() - began
    bayplan.plan(cluster, seed=0)
    gc.collect()
    drains = []
    for index in range(21):
        began = time.perf_counter()
        assert bayplan.drain(cluster, f"node-{index * 200:05}", seed=0).drained
        drains.append(time.perf_counter() - began)
    drain = statistics.median(drains)
    yield f"load: {load:.2f} s; a further drain: {drain * 1000:.0f} ms, 1/{load / drain:.0f} of the load"


def sweep(folder):
    path = written(folder)
    load = timed([BAYPLAN, "plan", "-c", path, *ONE_RUN]).seconds
    each = timed([BAYPLAN, "fail", "-c", path, "--each", HOST, *ONE_RUN]).seconds
    yield f"fail --each {HOST}: {each:.0f} s, {each / load:.1f} loads"


def bulky(folder):
    path = written(folder, indent=4, bulk=55)
    ours = timed([BAYPLAN, "drain", "-c", path, "node-00001", *ONE_RUN, "-o", "json"])
    yield f"drain on {path.stat().st_size / 1e6:,.0f} MB: {shown(ours)}"


def growth(folder):
    for title, shape, (nodes, pods), arguments in GROWTH:
        timings = []
        for share in 10, 1:
            path = written(folder, shape, nodes // share, pods // share)
            timings.append(timed([BAYPLAN, *arguments, "-c", path, *ONE_RUN, "-o", "json"], exits=(0, 1)))
        small, large = timings
        time_ratio, memory_ratio = large.seconds / small.seconds, large.megabytes / small.megabytes
        ratios = f"{time_ratio:.1f} times the time and {memory_ratio:.1f} the memory of a tenth"
        yield f"{title}, {pods:,} pods: {shown(timings[1])}; {ratios}"


def start(_folder):
    shop = Path(__file__).parents[1] / "examples/shop"
    plan = [BAYPLAN, "plan", "-c", shop / "cluster.yaml", "-f", shop / "release.yaml"]
    yield f"--help: {shown(median_of(5, [BAYPLAN, '--help']))}"
    yield f"the shop's plan, one run: {shown(median_of(5, [*plan, *ONE_RUN], exits=(1,)))}"
    yield f"the shop's plan, with its further seeds: {shown(median_of(5, plan, exits=(1,)))}"


# `forks` is last, as it loads a cluster into this process.
PARTS = {each.__name__: each for each in (start, limit, bulky, growth, sweep, forks)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    """Time whole processes on large inputs."""
    compile_package()
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for line in PARTS[part](folder):
                click.echo(line)


if __name__ == "__main__":
    main()
