"""The headline questions on an uneven cluster, in units of the time that Python takes to parse its dump.

    python -m benchmarks.fleet [--seeds 0 1 2] [--runs 3] [--growth] [--folder DIR] [QUESTION ...]

A unit is the CPU time of `json.load` on the 500-node dump. It is measured beside each run, since a shared
machine changes its speed by the minute. bayplan's time is the CPU time of its whole process, with one worker.
`--growth` compares each question with the same on a tenth of the nodes. It needs about 10 GB of memory.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import compile_package, timed

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
POOLS = "--like general-0 --like general-1 --like general-2"
UPGRADE = "--rolling --surge 1 --ignore-daemonsets --delete-emptydir-data"
_UNIT = """
import json, os, sys, time
start = time.process_time()
kept = json.load(open(sys.argv[1]))
print(time.process_time() - start, flush=True)
os._exit(0)
"""


class Question(NamedTuple):
    # In them, {} is the folder of the cluster.
    arguments: str
    nodes: int
    most_units: float
    # The largest cluster on which its growth is measured.
    most_nodes: int = 500


QUESTIONS = {
    "plan": Question("plan -f {}/release-1.json", 500, 1.5, 5000),
    "fixes": Question("plan -f {}/blocked-20.json", 500, 8, 5000),
    "upgrade": Question(f"drain -l pool=general {UPGRADE} --no-fixes", 500, 4, 5000),
    "hosts": Question(f"fail --each {HOST} --no-fixes", 500, 6),
    "zone": Question(f"fail -l {ZONE}=zone-a --no-fixes", 500, 8, 5000),
    "shrink": Question("size --shrink", 500, 12),
    "size": Question(f"size -f {{}}/blocked-20.json {POOLS}", 50, 6),
    "survive": Question(f"size --survive {ZONE} {POOLS}", 50, 10),
    "check": Question("check", 500, 40),
}


class Fleets:
    """The clusters, each made when it is first needed."""

    def __init__(self, folder):
        self._folder = Path(folder)

    def place(self, nodes, seed):
        place = self._folder / f"{nodes}-{seed}"
        if not place.exists():
            command = [sys.executable, "-m", "benchmarks.fleet_cluster", str(nodes), place, str(seed)]
            subprocess.run(command, check=True)
        return place

    def unit(self, seed):
        return float(
            subprocess.check_output([sys.executable, "-c", _UNIT, self.place(500, seed) / "cluster.json"])
        )

    def ask(self, question, nodes, seed):
        """The time in units, the peak memory, and the answer's outline."""
        place, answer = self.place(nodes, seed), self._folder / "answer.json"
        arguments = [word.format(place) for word in question.arguments.split()]
        command = [sys.executable, "-m", "bayplan", *arguments, "-c", place / "cluster.json"]
        before = self.unit(seed)
        timing = timed([*command, "--workers", "1", "-o", "json"], output=answer, exits=(0, 1, 3))
        return (
            timing.cpu_seconds / statistics.mean((before, self.unit(seed))),
            timing.megabytes,
            _outline(answer),
        )


def _outline(path):
    answer = json.loads(path.read_bytes())
    fixed = sum(bool(each.get("fixes")) for each in answer.get("findings", ()))
    return f"{answer['verdict']}, {fixed} with a fix" if fixed else answer["verdict"]


def print_times(fleets, names, seeds, runs):
    print("| Question | Nodes | Seed | Units, median (range) | At most | Peak memory | Answer |")
    print("|---|--:|--:|---|--:|--:|---|")
    for name in names:
        question = QUESTIONS[name]
        for seed in seeds:
            units, megabytes, outlines = zip(
                *[fleets.ask(question, question.nodes, seed) for _ in range(runs)], strict=True
            )
            spread = f"{statistics.median(units):.2f} ({min(units):.2f} to {max(units):.2f})"
            cells = (
                name,
                question.nodes,
                seed,
                spread,
                question.most_units,
                f"{max(megabytes):.0f} MB",
                outlines[0],
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_growth(fleets, names, seed):
    print("| Question | Nodes | Units | Peak memory | Times the time | Times the memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        question = QUESTIONS[name]
        smaller = fleets.ask(question, 50, seed)
        for nodes in (each for each in (500, 5000) if each <= question.most_nodes):
            units, megabytes, _ = larger = fleets.ask(question, nodes, seed)
            ratios = f"{units / smaller[0]:.1f} | {megabytes / smaller[1]:.1f}"
            print(f"| {name} | {nodes:,} | {units:.1f} | {megabytes:,.0f} MB | {ratios} |", flush=True)
            smaller = larger


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("questions", nargs="*", metavar="QUESTION", help=", ".join(QUESTIONS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--folder", help="where the clusters are kept from one call to the next")
    options = parser.parse_args()
    names = options.questions or list(QUESTIONS)
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        fleets = Fleets(options.folder or scratch)
        if options.growth:
            print_growth(fleets, names, options.seeds[0])
        else:
            print_times(fleets, names, options.seeds, options.runs)


if __name__ == "__main__":
    main()
