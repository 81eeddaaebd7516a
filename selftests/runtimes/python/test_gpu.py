# SPDX-License-Identifier: GPL-2.0-only
"""The checks of "make test-gpu": pinned tensors on a real GPU, beside PyTorch's own."""

import gc
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import tdma
import torch
from gpus import ANNOUNCES_GRAPHS, find_gpu
from support import MIB, Skip, assert_empty, exits_normally

gpu = find_gpu()


def needs_a_real_gpu():
    if not gpu.is_real:
        raise Skip("the mock cannot stand in for a GPU here")


def start(**options):
    gpu.choose(0)
    return gpu.install(**options)


def pinned(size, value=0):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True).fill_(value)


def on_gpu(*shape, dtype=torch.uint8):
    return torch.zeros(shape, dtype=dtype, device=gpu.device)


def holds(tensor, value):
    gpu.finish()
    return bool((tensor.cpu() == value).all())


def fenced_bytes(allocator):
    allocator.trim()
    return allocator.stats().bytes_fenced


def test_tensors_are_registered_and_go_there_and_back():
    allocator = start()
    for size in 1, 4000, 100_001, 3 * MIB, 65 * MIB:
        source, back, there = pinned(size, 7), pinned(size), on_gpu(size)
        address = source.data_ptr() + size - 1
        assert source.is_pinned() and allocator.owns(source) and gpu.is_mapped(address)
        gpu.copy(there, source)
        gpu.copy(back, there)
        assert holds(back, 7)
    del source, back
    assert_empty(allocator)
    assert not gpu.is_mapped(address)


def test_only_the_chosen_gpu_gets_a_context():
    if gpu.count() < 2:
        raise Skip("there is only one GPU")
    allocator = gpu.install()
    gpu.choose(1)
    with ThreadPoolExecutor(1) as thread:
        buffer = thread.submit(tdma.Buffer, MIB, allocator=allocator).result()
    assert allocator.owns(buffer) and allocator.owns(pinned(64 * MIB))
    assert gpu.has_context(1) and not gpu.has_context(0)


def test_a_child_forked_after_installing_can_use_cuda():
    needs_a_real_gpu()
    gpu.install()
    assert not torch.cuda.is_initialized()
    child = os.fork()
    if not child:
        tensor = pinned(MIB, 3)
        os._exit(not (tensor.is_pinned() and tdma.owns(tensor) and holds(tensor.cuda(), 3)))
    assert os.waitpid(child, 0)[1] == 0


def test_a_non_blocking_copy_holds_a_freed_tensor():
    # Registering more memory may wait for the stalled stream, and a reserve never does.
    allocator, there = start(reserve=16 * MIB), on_gpu(MIB)
    source = pinned(2 * MIB, 1)
    gpu.stall()
    gpu.copy(there, source[MIB:])
    del source
    others = [pinned(2 * MIB, 2) for _ in range(6)]
    assert gpu.is_busy() and fenced_bytes(allocator) == 2 * MIB
    assert holds(there, 1) and all(holds(other, 2) for other in others)
    assert fenced_bytes(allocator) == 0


def test_a_program_that_runs_ahead_waits_for_its_copies():
    start(reserve=16 * MIB)
    there = on_gpu(16, 4 * MIB)
    gpu.stall()
    for number, row in enumerate(there):
        gpu.copy(row, pinned(4 * MIB, number))
        assert number or gpu.is_busy()
    assert all(holds(row, number) for number, row in enumerate(there))


def test_what_spills_is_still_pinned():
    needs_a_real_gpu()
    allocator = start(limit=4 * MIB, spill=True)
    tensor = pinned(8 * MIB, 5)
    assert tensor.is_pinned() and not tdma.owns(tensor) and allocator.stats().spills == 1
    assert holds(tensor.to(gpu.device, non_blocking=True), 5)


def test_a_graph_keeps_the_tensors_that_it_copies():
    allocator, graph, there = start(), gpu.new_graph(), on_gpu(2, MIB)
    older = pinned(MIB, 1)
    with gpu.capture(graph):
        gpu.copy(there[0], older)
        gpu.copy(there[1], pinned(MIB, 2))
    older.fill_(3)
    del older
    others = [pinned(MIB, 4) for _ in range(8)]
    graph.replay()
    assert holds(there[0], 3) and holds(there[1], 2) and all(holds(other, 4) for other in others)
    assert fenced_bytes(allocator) == 2 * MIB
    graph.reset()
    assert fenced_bytes(allocator) == (0 if ANNOUNCES_GRAPHS else 2 * MIB)


def test_another_thread_can_pin_during_a_capture():
    def pin_and_trim():
        owned = allocator.owns(pinned(64 * MIB))
        return owned, fenced_bytes(allocator)

    allocator, graph, there = start(), gpu.new_graph(), on_gpu(MIB)
    source = pinned(MIB, 1)
    with gpu.capture(graph), ThreadPoolExecutor(1) as thread:
        gpu.copy(there, source)
        assert thread.submit(pin_and_trim).result() == (True, 0)
    graph.replay()
    assert holds(there, 1)


def test_the_statistics_are_as_pytorchs_own():
    def measure():
        torch.cuda.reset_accumulated_host_memory_stats()
        torch.cuda.reset_peak_host_memory_stats()
        tensors = [pinned(4 * MIB) for _ in range(3)]
        stats = torch.cuda.host_memory_stats()
        del tensors
        names = (["active_requests", "active_bytes", "allocations"] if "active_bytes.peak" in stats
                 else ["allocation", "allocated_bytes", "segment"])
        return [stats[f"{name}.allocated"] for name in names]

    needs_a_real_gpu()
    gpu.choose(0)
    theirs = measure()
    gpu.install()
    ours = measure()
    print(f"# tensors, their bytes and calls to the driver: tdma {ours}, PyTorch {theirs}")
    assert ours[:2] == theirs[:2] == [3, 12 * MIB] and 1 <= ours[2] <= 3


def check_loader(loader_class, **options):
    """The GPU lags behind the loader, so a batch that was reused too soon would arrive changed."""
    rows = torch.arange(64, dtype=torch.int32).unsqueeze(1).repeat(1, 50_000)
    allocator, there = start(**options), on_gpu(16, 4, 50_000, dtype=torch.int32)
    loader = loader_class(rows, batch_size=4, num_workers=2, pin_memory=True, timeout=120,
                          persistent_workers=True)
    for epoch in range(3):
        gpu.finish()
        there.zero_()
        for number, batch in enumerate(loader):
            assert batch.is_pinned() and allocator.owns(batch) and gpu.is_mapped(batch.data_ptr())
            if epoch and not number:
                gpu.stall()
            gpu.copy(there[number], batch)
        assert holds(there.view_as(rows), rows)


def test_the_stock_data_loader():
    check_loader(torch.utils.data.DataLoader, reserve=64 * MIB)


def test_tdmas_data_loader():
    check_loader(tdma.torch.DataLoader)


def write_safetensors(path, tensors):
    """The package needs NumPy to write a file, and a machine may not have it."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        header[name] = {"dtype": "U8", "shape": [len(tensor)],
                        "data_offsets": [len(data), len(data) + len(tensor)]}
        data += bytes(tensor.tolist())
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def check_weights(private):
    if not find_spec("safetensors"):
        raise Skip("the safetensors package is not installed")
    allocator = start()
    saved = {name: torch.randint(256, (size,), dtype=torch.uint8)
             for name, size in [("bias", 100), ("weight", 3 * MIB + 1)]}
    # A driver may refuse to pin a disk's pages, and /dev/shm is the closest thing to tdmafs.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path, copies = Path(folder, "model.safetensors"), Path(folder, "copies")
        write_safetensors(path, saved)
        copies.mkdir(0o700)
        loaded = tdma.torch.load_safetensors(path, folder=copies, private=private)
    assert loaded.keys() == saved.keys()
    for name, tensor in loaded.items():
        there = on_gpu(len(tensor))
        assert tensor.is_pinned() and allocator.owns(tensor) and gpu.is_mapped(tensor.data_ptr())
        gpu.copy(there, tensor)
        assert holds(there, saved[name])
    del loaded, tensor
    assert_empty(allocator)


def test_shared_read_only_weights():
    check_weights(private=False)


def test_private_weights():
    check_weights(private=True)


def best_seconds(work, prepare=gc.collect):
    times = []
    for _ in range(10):
        prepare()
        begin = time.perf_counter()
        work()
        times.append(time.perf_counter() - begin)
    return min(times)


def from_cuda_host_alloc(size):
    """Call it before installing. A CPU build has no such memory."""
    return torch.zeros(size, dtype=torch.uint8, pin_memory=gpu.is_real)


def test_copies_are_as_fast_as_from_cuda_host_alloc():
    def speed(to, source):
        return to.nbytes / best_seconds(lambda: (gpu.copy(to, source), gpu.finish())) / 1e9

    gpu.choose(0)
    theirs, there = from_cuda_host_alloc(64 * MIB), on_gpu(64 * MIB)
    allocator = gpu.install()
    ours = pinned(64 * MIB)
    assert allocator.owns(ours) and not tdma.owns(theirs)
    speeds = {"to": (speed(there, ours), speed(there, theirs)),
              "from": (speed(ours, there), speed(theirs, there))}
    for way, (our_speed, their_speed) in speeds.items():
        print(f"# {way} the {'GPU' if gpu.is_real else 'mock'}: tdma {our_speed:.1f} GB/s, "
              f"cudaHostAlloc {their_speed:.1f} GB/s")
    needs_a_real_gpu()
    assert all(our_speed > 0.9 * their_speed for our_speed, their_speed in speeds.values())


def test_a_warm_allocation_is_faster_than_cuda_host_alloc():
    def microseconds(pin, prepare):
        return 1e6 * best_seconds(lambda: torch.empty(16 * MIB, pin_memory=pin), prepare)

    gpu.choose(0)
    theirs = microseconds(gpu.is_real, getattr(torch._C, "_host_emptyCache", gc.collect))
    allocator = gpu.install()
    cold, warm = microseconds(True, allocator.trim), microseconds(True, gpu.finish)
    print(f"# 64 MiB on the {'GPU' if gpu.is_real else 'mock'}: tdma {cold:.0f} us cold and "
          f"{warm:.0f} warm, cudaHostAlloc {theirs:.0f} us")
    needs_a_real_gpu()
    assert warm < theirs


@exits_normally
def test_exit_with_a_graph_and_a_copy_pending():
    global kept
    start()
    kept = graph, there, source = gpu.new_graph(), on_gpu(MIB), pinned(MIB, 1)
    with gpu.capture(graph):
        gpu.copy(there, source)
    gpu.stall()
    gpu.copy(there, pinned(MIB, 2))
    assert tdma.owns(source)
