#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Time programs with the preload library, on the host backend, and without it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from report import Table, markdown
from runtimes import ROUNDS, WARM_UP, summarize

LIBRARY = "build/lib/libtdma-preload.so"
PYTHON = ["build/runtimes/unmodified/bin/python", "-B", "selftests/bench/unmodified.py"]
PLAIN = "build/bench/bin/preload_worker"
GOAL, MOST = "at most 5% slower with the preload library", 1.05
FULL_POOL = {"TDMA_HOST_SIZE": "8M"}


@dataclass
class Work:
    name: str
    command: list[str]
    # For the preloaded process alone.
    variables: dict[str, str] = field(default_factory=dict)
    has_target: bool = True


WORKS = [
    Work("JAX training step", [*PYTHON, "jax"]),
    Work("ONNX Runtime inference", [*PYTHON, "onnxruntime"]),
    Work("pyarrow query", [*PYTHON, "pyarrow"], {"ARROW_DEFAULT_MEMORY_POOL": "system"}),
    Work("llama.cpp, load and generate", [*PYTHON, "llama.cpp"]),
    Work("Small allocations, a tree of words", [PLAIN, "words"]),
    Work("Small allocations, nothing else", [PLAIN, "small"]),
    Work("Full pool, 100,000 spills", [PLAIN, "spill"], FULL_POOL, has_target=False),
    Work("The same, among pairs that fit", [PLAIN, "refusals"], FULL_POOL, has_target=False),
]


class Worker:
    """A process that runs one step on request, and keeps its allocator warm in between."""

    def __init__(self, work: Work, preloaded: bool) -> None:
        self.work, self.preloaded = work, preloaded
        self.times: list[float] = []
        variables = {"TDMA_BACKEND": "host", "TDMA_HOST_SIZE": "16G", "OMP_NUM_THREADS": "1",
                     **({"LD_PRELOAD": LIBRARY, **work.variables} if preloaded else {})}
        self.process = subprocess.Popen(work.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, env={**os.environ, **variables})

    def step(self) -> None:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        words = self.process.stdout.readline().split()
        if not words:
            sys.exit(f"preload.py: the worker for '{self.work.name}' failed")
        self.times.append(float(words[0]))

    def finish(self) -> list[float]:
        mapped = Path(f"/proc/{self.process.pid}/maps").read_text()
        self.process.communicate()
        if (Path(LIBRARY).name in mapped) != self.preloaded:
            sys.exit(f"preload.py: cannot preload {LIBRARY} for its own worker alone")
        return self.times[WARM_UP:]


def race(work: Work) -> list[list[float]]:
    workers = [Worker(work, preloaded) for preloaded in (True, False)]
    for first in range(WARM_UP + ROUNDS):
        for turn in range(len(workers)):
            workers[(first + turn) % len(workers)].step()
    return [worker.finish() for worker in workers]


def main() -> None:
    os.chdir(Path(__file__).resolve().parents[2])
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    times: Table = [["Work", "Preloaded", "Without"]]
    targets: Table = [["Work", "Target", "Result", "Verdict"]]
    for work in WORKS:
        if work.command[0] != PLAIN and not shutil.which("micromamba"):
            targets.append([work.name, GOAL, "fetching the runtimes needs micromamba", "skipped"])
            continue
        both = race(work)
        times.append([work.name, *("{:.1f} ±{:.0%}".format(*summarize(one)) for one in both)])
        ratio, spread = summarize([ours / usual for ours, usual in zip(*both)])
        if work.has_target:
            targets.append([work.name, GOAL, f"{ratio:.2f}x ±{spread:.0%}",
                            "met" if ratio <= MOST else "**missed**"])
    print(f"### Preloading, one processor: ms of processor time a step\n\n{markdown(times)}")
    print(f"### Targets\n\n{markdown(targets)}")


if __name__ == "__main__":
    main()
