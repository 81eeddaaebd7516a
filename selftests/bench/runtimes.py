#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Time PyTorch and NumPy on tdma's host backend, on their own allocators and on tcmalloc."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from report import Table, markdown
from runtime_worker import WORK

HERE = Path(__file__).resolve().parent
TCMALLOC = "libtcmalloc_minimal.so.4"
ALLOCATORS = ("tdma", "default", "tcmalloc")
WARM_UP, ROUNDS = 3, 24
# The small arrays show what a call costs, and have no target.
TARGETED = list(WORK)[:2]
GOALS = {"default": "faster than the default", "tcmalloc": "no slower than tcmalloc"}


class Worker:
    """A process that runs one step on request, and keeps its allocator warm in between."""

    def __init__(self, work: str, allocator: str) -> None:
        self.allocator = allocator
        self.times: list[float] = []
        self.peaks: list[float] = []
        variables = {"TDMA_BACKEND": "host", "TDMA_HOST_SIZE": "16G", "OMP_NUM_THREADS": "1",
                     "LD_PRELOAD": TCMALLOC if allocator == "tcmalloc" else ""}
        self.process = subprocess.Popen(
            [str(HERE.parent / "runtimes/run-python"), "pytorch", str(HERE / "runtime_worker.py"),
             work, allocator], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={**os.environ, **variables})

    def step(self) -> None:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        figures = [float(word) for word in self.process.stdout.readline().split()]
        if not figures:
            sys.exit(f"runtimes.py: the worker for {self.allocator} failed")
        self.times.append(figures[0])
        self.peaks = figures[1:]

    def finish(self) -> None:
        mapped = Path(f"/proc/{self.process.pid}/maps").read_text()
        self.process.communicate()
        if ("libtcmalloc" in mapped) != (self.allocator == "tcmalloc"):
            sys.exit(f"runtimes.py: cannot preload {TCMALLOC} for its own worker alone")
        del self.times[:WARM_UP]


def race(work: str) -> list[Worker]:
    workers = [Worker(work, allocator) for allocator in ALLOCATORS]
    for first in range(WARM_UP + ROUNDS):
        for turn in range(len(workers)):
            workers[(first + turn) % len(workers)].step()
    for worker in workers:
        worker.finish()
    return workers


def summarize(samples: list[float]) -> tuple[float, float]:
    """The median, and half of the interquartile range as a share of it."""
    lower, median, upper = statistics.quantiles(samples)
    return median, (upper - lower) / 2 / median


def judge(work: str, ours: Worker, peer: Worker) -> list[str]:
    """A difference inside the rounds' spread is a tie: no slower, but not faster."""
    ratio, spread = summarize([a / b for a, b in zip(ours.times, peer.times)])
    met = ratio < 1 - spread if peer.allocator == "default" else ratio <= 1 + spread
    return [work, GOALS[peer.allocator], f"{ratio:.2f}x ±{spread:.0%}",
            "met" if met else "**missed**"]


def measure() -> Table:
    times: Table = [["Work", *ALLOCATORS, "Peak MiB in use", "MiB reserved"]]
    targets: Table = []
    for work in WORK:
        ours, *peers = workers = race(work)
        times.append([work, *("{:.1f} ±{:.0%}".format(*summarize(w.times)) for w in workers),
                      *(f"{peak / 2 ** 20:.0f}" for peak in ours.peaks)])
        targets += [judge(work, ours, peer) for peer in peers if work in TARGETED]
    print(f"### Runtimes, one thread: ms of processor time a step\n\n{markdown(times)}")
    return targets


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    targets = measure() if shutil.which("micromamba") else [
        [work, goal, "fetching the runtimes needs micromamba", "skipped"]
        for work in TARGETED for goal in GOALS.values()]
    print(f"### Targets\n\n{markdown([['Work', 'Target', 'Result', 'Verdict'], *targets])}")


if __name__ == "__main__":
    main()
