"""Whole processes, timed from outside."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import bayplan

BAYPLAN = str(Path(sys.executable).with_name("bayplan"))
# Without it a question is played under up to 20 seeds, and a smaller one under more than a larger one.
ONE_RUN = ("--seed", "0")


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def compile_package():
    """pip does this when it installs. An editable checkout may never have."""
    compileall.compile_dir(Path(bayplan.__file__).parent, quiet=1)


def timed(command, output=os.devnull, exits=(0,)):
    with open(output, "wb") as stream:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=stream)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exits:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Timing(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def median_of(runs, command, **options):
    timings = [timed(command, **options) for _ in range(runs)]
    return Timing(*map(statistics.median, zip(*timings, strict=True)))
