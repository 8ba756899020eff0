"""What the search for fixes adds to one run of a question: python benchmarks/fixes.py"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import bayplan
from bayplan.fixes import replays as playing
from tests.support.builders import deployment, node, pod

CASES = {
    "A stalled rollout, 3 nodes": (
        3,
        [deployment("web", 3, cpu="3")],
        [deployment("web", 3, cpu="3", image="a:2")],
    ),
    "A selector's typo, 5,000 nodes": (
        5_000,
        [],
        [deployment("web", 10, nodeSelector={"kubernetes.io/os": "linxu"})],
    ),
    "20 blocked workloads, 100 nodes": (100, [], [deployment(f"web-{n}", 3, cpu="5") for n in range(20)]),
    "3,000 blocked workloads, 10 nodes": (10, [], [deployment(f"web-{n}", cpu="5") for n in range(3_000)]),
    "10,000 pods that fit nowhere, 100 nodes": (100, [], [pod(f"p{n}", cpu="5") for n in range(10_000)]),
}


def main():
    replays, real = [], playing.summarise_all
    playing.summarise_all = lambda cluster, asked, task: replays.extend(asked) or real(cluster, asked, task)
    bayplan.plan(bayplan.load(node("warm-up")), deployment("web", cpu="5"))
    print("| Case | CPU without | CPU with | Replays | Findings with a fix |\n|---|---|---|---|---|")
    for name, (nodes, running, change) in CASES.items():
        seconds = []
        replays.clear()
        for fixes in False, True:
            start = time.process_time()
            answer = bayplan.plan(
                bayplan.load([node(f"n{n}") for n in range(nodes)], running), change, fixes=fixes, seed=0
            )
            seconds.append(time.process_time() - start)
        fixed = f"{sum(bool(each.fixes) for each in answer.findings):,} of {len(answer.findings):,}"
        print(f"| {name} | {seconds[0]:.2f} s | {seconds[1]:.2f} s | {len(replays)} | {fixed} |", flush=True)


if __name__ == "__main__":
    main()
