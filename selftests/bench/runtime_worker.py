# SPDX-License-Identifier: GPL-2.0-only
"""Usage: runtime_worker.py WORK ALLOCATOR

For each line of input, do one step of WORK and print its milliseconds of processor time, the
kernel's included, then the most bytes ever in use in the pool, and those now reserved.
"""

import sys
import time
from collections.abc import Callable
from importlib import import_module

Step = Callable[[], object]


def pytorch_training() -> Step:
    """Three convolutions with batch normalization, on 32 images of 64 by 64, with Adam."""
    torch = import_module("torch")
    nn = torch.nn
    torch.manual_seed(0)
    layers = []
    for inputs, outputs in (3, 32), (32, 64), (64, 128):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(),
                   nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 8 * 8, 10))
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.randn(32, 3, 64, 64), torch.randint(10, (32,))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def numpy_stencil(side: int, sweeps: int) -> Step:
    """Heat spreading over a square plate, written the plain way."""
    plate = import_module("numpy").random.default_rng(0).random((side + 2, side + 2))

    def step() -> None:
        for _ in range(sweeps):
            around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
            plate[1:-1, 1:-1] += 0.1 * (around - 4 * plate[1:-1, 1:-1])

    return step


WORK: dict[str, tuple[str, Callable[[], Step]]] = {
    "PyTorch training step": ("torch", pytorch_training),
    "NumPy, 32 MiB temporaries": ("numpy", lambda: numpy_stencil(2048, 2)),
    "NumPy, 512 B temporaries": ("numpy", lambda: numpy_stencil(8, 2000)),
}


def main() -> None:
    runtime, prepare = WORK[sys.argv[1]]
    pool = import_module(f"tdma.{runtime}").install() if sys.argv[2] == "tdma" else None
    step = prepare()
    for _ in sys.stdin:
        start = time.process_time()
        step()
        taken = time.process_time() - start
        peaks = (pool.stats().peak_bytes_in_use, pool.stats().bytes_reserved) if pool else (0, 0)
        print(1000 * taken, *peaks, flush=True)


if __name__ == "__main__":
    main()
