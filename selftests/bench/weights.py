# SPDX-License-Identifier: GPL-2.0-only
"""Usage: weights.py FILE

In a guest with RDMA and a mount of tdmafs: write a model of 1 GiB to FILE, and time restarts with
it. Each restart is a forked child that has imported PyTorch and has not used the pool.
"""

import ctypes
import multiprocessing
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from report import Table, markdown
from runtimes import summarize

LAYERS, ROUNDS, RANKS, TARGET = 16, 5, 4, 20
SHAPES = [(2048, 1024)] * 4 + [(2048, 4096)] * 3 + [(2048,)] * 2

tdma, torch = import_module("tdma"), import_module("torch")
safetensors = import_module("safetensors.torch")
verbs = ctypes.CDLL("libibverbs.so.1", use_errno=True)

Load = Callable[[str], dict[str, Any]]


def call(function: str, *args: int) -> int:
    """For calls whose arguments fit in pointers, and that return one."""
    result: int | None = ctypes.CFUNCTYPE(ctypes.c_void_p, use_errno=True)((function, verbs))(
        *map(ctypes.c_void_p, args))
    if not result:
        sys.exit(f"weights.py: {function}() failed with errno {ctypes.get_errno()}")
    return result


def load_and_pin(path: str) -> dict[str, Any]:
    return {name: tensor.pin_memory() for name, tensor in safetensors.load_file(path).items()}


def restart(load: Load, path: str, results: Any, together: Any) -> None:
    tdma.torch.install_pinned()
    device = ctypes.c_void_p.from_address(call("ibv_get_device_list", 0)).value or 0
    domain = call("ibv_alloc_pd", call("ibv_open_device", device))
    start = time.monotonic()
    tensors = load(path)
    loaded = time.monotonic()
    for tensor in tensors.values():
        call("ibv_reg_mr", domain, tensor.data_ptr(), tensor.nbytes, 0)
    end = time.monotonic()
    assert all(t.is_pinned() and t.view(-1)[-1] == int(name) for name, t in tensors.items())
    together.wait()
    results.put((1000 * (loaded - start), 1000 * (end - loaded), counter("used_bytes")))
    together.wait()


def counter(name: str) -> int:
    return int(Path("/sys/class/tdma/tdma0", name).read_text())


def run_ranks(load: Load, path: str, count: int = 1) -> tuple[float, float, int]:
    """The ms to load and to register, and the pool's bytes in use, as one rank saw them."""
    # Zeroing what the last run freed must not slow this one.
    while counter("dirty_bytes"):
        time.sleep(0.1)
    context = multiprocessing.get_context("fork")
    results, together = context.SimpleQueue(), context.Barrier(count, timeout=600)
    ranks = [context.Process(target=restart, args=(load, path, results, together))
             for _ in range(count)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
        if rank.exitcode:
            sys.exit("weights.py: a restart failed")
    result: tuple[float, float, int] = results.get()
    return result


def main() -> None:
    path = sys.argv[1]
    torch.set_num_threads(1)
    safetensors.save_file({str(number): torch.full(shape, number, dtype=torch.bfloat16)
                           for number, shape in enumerate(SHAPES * LAYERS)}, path)
    copies = run_ranks(tdma.torch.load_safetensors, path, RANKS)[2] / Path(path).stat().st_size
    ways = {"tdma": tdma.torch.load_safetensors, "safetensors and pin_memory()": load_and_pin}
    rounds = [[run_ranks(load, path) for load in ways.values()] for _ in range(ROUNDS)]
    table: Table = [["Way", "Load", "Register"]]
    for way, runs in zip(ways, zip(*rounds)):
        table.append([way, *("{:.0f} ±{:.0%}".format(*summarize([run[step] for run in runs]))
                             for step in range(2))])
    ratio = summarize([sum(usual[:2]) / sum(ours[:2]) for ours, usual in rounds])[0]
    print(f"### A restart with 1 GiB of weights: ms\n\n{markdown(table)}")
    print("### Targets\n\n" + markdown([
        ["Work", "Target", "Result", "Verdict"],
        ["Restart, 1 GiB of weights ready for RDMA", f"{TARGET} times faster", f"{ratio:.1f} times",
         "met" if ratio >= TARGET else "**missed**"],
        ["Four ranks with those weights", "hold one copy", f"{copies:.2f} copies",
         "met" if copies < 1.01 else "**missed**"]]))


if __name__ == "__main__":
    main()
