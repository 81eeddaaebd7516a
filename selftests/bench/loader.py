# SPDX-License-Identifier: GPL-2.0-only
"""Time epochs of pinned batches from tdma's data loader and from the stock one."""

import os
import time
from importlib import import_module
from typing import Any

from report import Table, markdown
from runtimes import summarize

BATCHES, ROUNDS, SAMPLES, SAMPLE_BYTES = 100, 9, 64, 512 << 10
TARGET = 0.25

tdma, torch = import_module("tdma"), import_module("torch")


class Samples:
    """Decoded samples that are in memory already, so that only the loader's work is timed."""

    def __init__(self) -> None:
        self.table = torch.rand(4 * SAMPLES, SAMPLE_BYTES // 4)

    def __len__(self) -> int:
        return BATCHES * SAMPLES

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.table[index % len(self.table)], index


def processor_time() -> float:
    """A loader has reaped its workers by the end of an epoch."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def epoch(loader: Any) -> float:
    start = processor_time()
    for batch, labels in loader:
        assert batch.is_pinned() and batch[-1, -1] == loader.dataset[labels[-1]][0][-1]
    return 1000 * (processor_time() - start) / BATCHES


def main() -> None:
    torch.set_num_threads(1)
    tdma.torch.install_pinned()
    samples = Samples()
    loaders = [kind(samples, batch_size=SAMPLES, shuffle=True, num_workers=2, pin_memory=True)
               for kind in (tdma.torch.DataLoader, torch.utils.data.DataLoader)]
    first, *later = [[epoch(loader) for loader in loaders] for _ in range(1 + ROUNDS)]
    table: Table = [
        ["Epoch", "tdma", "stock"], ["The first", *(f"{ms:.1f}" for ms in first)],
        ["Later ones", *("{:.1f} ±{:.0%}".format(*summarize(list(ms))) for ms in zip(*later))]]
    ratio = summarize([ours / stock for ours, stock in later])[0]
    print(f"### Pinned 32 MiB batches: ms of processor time each\n\n{markdown(table)}")
    print("### Targets\n\n" + markdown([
        ["Work", "Target", "Result", "Verdict"],
        ["An epoch of pinned 32 MiB batches", "a quarter of the stock loader's time",
         f"{ratio:.2f} of its time", "met" if ratio <= TARGET else "**missed**"]]))


if __name__ == "__main__":
    main()
