#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Write seeded allocation traces with the shapes of ML workloads: make_traces.py FOLDER [SEED]."""
import csv
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

FLOAT = 4
# A layer's bytes of weights, and of each tensor that it computes.
Layer = tuple[int, list[int]]


class Recorder:
    """Time advances by one at each allocation and each free."""

    def __init__(self) -> None:
        self.time = 0
        self.buffers: list[tuple[int, int]] = []
        self.freed_at: dict[int, int] = {}

    def allocate(self, size: int) -> int:
        self.buffers.append((self.time, size))
        self.time += 1
        return len(self.buffers) - 1

    def free(self, *buffers: int) -> None:
        for buffer in buffers:
            self.freed_at[buffer] = self.time
            self.time += 1

    def replace(self, buffer: int, size: int) -> int:
        """An operator's output is allocated while its input still lives."""
        output = self.allocate(size)
        self.free(buffer)
        return output

    def write(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["id", "lower", "upper", "size"])
            for buffer, (lower, size) in enumerate(self.buffers):
                writer.writerow([buffer, lower, self.freed_at.get(buffer, self.time), size])


def transformer(depth: int, width: int, batch: int, length: int) -> Iterator[Layer]:
    tokens, vocabulary = batch * length, 32003
    hidden, scores = tokens * width * FLOAT, batch * width // 64 * length * length * FLOAT
    for _ in range(depth):
        yield width * FLOAT, [tokens * FLOAT, hidden]
        yield 4 * width * width * FLOAT, [3 * hidden, scores, scores, hidden, hidden]
        yield width * FLOAT, [tokens * FLOAT, hidden]
        yield 8 * width * width * FLOAT, [4 * hidden, 4 * hidden, hidden]
    yield vocabulary * width * FLOAT, [tokens * vocabulary * FLOAT, tokens * FLOAT, FLOAT]


def convolutions(batch: int, side: int, channels: int) -> Iterator[Layer]:
    for blocks in (3, 4, 6, 3):
        image = batch * side * side * channels * FLOAT
        for _ in range(blocks):
            yield 9 * channels * channels * FLOAT, [image, channels * FLOAT, image]
            yield 4 * channels * channels * FLOAT, [4 * image, 4 * channels * FLOAT, 4 * image]
        side, channels = (side + 1) // 2, 2 * channels


def infer(run: Recorder, layers: list[Layer]) -> None:
    residual = run.allocate(layers[0][1][-1])
    for _, tensors in layers:
        value = run.allocate(tensors[0])
        for size in tensors[1:]:
            value = run.replace(value, size)
        residual = run.replace(residual, tensors[-1])
        run.free(value)
    run.free(residual)


def train_step(run: Recorder, rng: random.Random, layers: list[Layer]) -> None:
    saved = []
    for _, tensors in layers:
        kept = []
        for size in tensors:
            workspace = run.allocate(size // rng.choice((1, 2, 16, 256)))
            kept.append((run.replace(workspace, size), size))
        saved.append(kept)

    flowing, gradients = run.allocate(FLOAT), []
    for (weights, _), kept in zip(reversed(layers), reversed(saved)):
        gradients.append((run.allocate(weights), weights))
        for activation, size in reversed(kept):
            flowing = run.replace(flowing, size)
            run.free(activation)
    run.free(flowing)
    for gradient, size in gradients:
        run.free(run.replace(run.allocate(size), size), gradient)


def train(run: Recorder, rng: random.Random, model: Callable[[], Iterator[Layer]]) -> None:
    """The optimizer makes its two moments during the first step."""
    weights = [size for size, _ in model()]
    for size in weights:
        run.allocate(size)
    for step in range(4):
        train_step(run, rng, list(model()))
        for size in weights * 2 if step == 0 else []:
            run.allocate(size)


def serve(run: Recorder, rng: random.Random) -> None:
    """Requests of many lengths, whose attention caches outlive each other at random."""
    caches: list[list[int]] = []
    for _ in range(100):
        length = int(2 ** rng.uniform(4, 10))
        caches.append([run.allocate(2 * length * 1024 * FLOAT) for _ in range(8)])
        infer(run, list(transformer(8, 1024, 1, length)))
        if len(caches) > 16:
            run.free(*caches.pop(rng.randrange(len(caches))))


WORKLOADS: dict[str, Callable[[Recorder, random.Random], None]] = {
    "transformer-train": lambda run, rng: train(run, rng, lambda: transformer(12, 768, 4, 512)),
    "transformer-train-ragged": lambda run, rng: train(
        run, rng, lambda: transformer(6, 512, 8, rng.randrange(100, 400))),
    "transformer-serve": serve,
    "convolution-train": lambda run, rng: train(run, rng, lambda: convolutions(16, 56, 64)),
    "convolution-infer": lambda run, rng: infer(run, list(convolutions(64, 75, 48))),
    "convolution-mobile": lambda run, rng: infer(run, list(convolutions(1, 56, 24))),
}


def main() -> None:
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, workload in WORKLOADS.items():
        run = Recorder()
        workload(run, random.Random(sys.argv[2] if len(sys.argv) == 3 else "1"))
        run.write(folder / f"{name}.csv")


if __name__ == "__main__":
    main()
