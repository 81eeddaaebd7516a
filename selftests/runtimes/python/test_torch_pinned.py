# SPDX-License-Identifier: GPL-2.0-only
"""tdma as the pinned allocator of a PyTorch that has no GPU."""

import ctypes
import mmap
import os
import threading
import time
import warnings

import tdma
import torch
from support import (MIB, ON_DEVICE, TOP, Skip, assert_empty, physical_address, raises,
                     run_snippets)
from torch_support import check_forked_workers, profiled_bytes, train


def test_only_pinned_tensors_are_in_the_pool():
    allocator = tdma.torch.install_pinned()
    assert tdma.torch.install_pinned() is allocator
    plain = torch.arange(10_000)
    pinned = plain.pin_memory()
    assert pinned.is_pinned() and pinned[5000:].is_pinned() and tdma.owns(pinned)
    assert not plain.is_pinned() and not tdma.owns(plain) and torch.equal(plain, pinned)
    if ON_DEVICE:
        assert tdma.phys_addr(pinned[9000:]) == physical_address(pinned[9000:].data_ptr())
    del pinned
    assert_empty(allocator)


def test_training_is_unchanged_even_after_a_fork():
    warnings.filterwarnings("error", category=UserWarning)
    usual = train()[0]
    tdma.torch.install_pinned()
    with torch.random.fork_rng():
        assert train()[0] == usual
    child = os.fork()
    if not child:
        weight = torch.ones(1, requires_grad=True)
        (3 * weight).backward()
        os._exit(weight.grad.item() != 3)
    assert os.waitpid(child, 0)[1] == 0


def test_a_data_loader_pins_its_workers_batches():
    allocator = tdma.torch.install_pinned()
    batches = check_forked_workers(torch.Tensor.pin_memory, pin_memory=True)
    assert all(batch.is_pinned() and tdma.owns(batch) for batch in batches)
    del batches
    assert_empty(allocator)


def test_seven_odd_tensors_fit_in_a_gigabyte():
    def pinned():
        return torch.empty(259 * MIB // 2, dtype=torch.uint8, pin_memory=True)

    if tdma.torch.install_pinned().stats().bytes_total != 1024 * MIB:
        raise Skip("the pool is not 1 GiB")
    tensors = [pinned() for _ in range(7)]
    assert all(map(tdma.owns, tensors)) and tdma.stats().bytes_reserved <= 910 * MIB
    with raises(torch.OutOfMemoryError, "out of memory"):
        pinned()


def test_a_fence_on_a_slice_holds_the_whole_tensor():
    def pinned(value):
        return torch.full((MIB,), value, dtype=torch.uint8, pin_memory=True)

    allocator = tdma.torch.install_pinned()
    tensor = pinned(1)
    start, fence = tensor.data_ptr(), tdma.Fence(tensor[MIB // 2:])
    del tensor
    others = [pinned(2) for _ in range(4)]
    # The stalled stream gets to its copy only now.
    assert ctypes.string_at(start, MIB) == b"\1" * MIB
    fence.signal()
    del others
    assert_empty(allocator)


def pinned_bytes(size):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True)


def fill_behind_a_fence():
    tdma.torch.install_pinned(tdma.Allocator(reserve=8 * MIB))
    tensor = pinned_bytes(6 * MIB)
    return tdma.Fence(tensor)


def test_pinning_waits_for_a_fence():
    threading.Timer(0.3, fill_behind_a_fence().signal).start()
    assert torch.ones(MIB).pin_memory().is_pinned()


def seconds_to_run_out(size, pattern=""):
    start = time.monotonic()
    with raises(torch.OutOfMemoryError, pattern):
        pinned_bytes(size)
    return time.monotonic() - start


def test_the_wait_for_a_fence_has_a_limit():
    fence = fill_behind_a_fence()
    assert 10 <= seconds_to_run_out(4 * MIB, "fence") < 20
    fence.signal()


def test_a_wait_that_cannot_help_ends_early():
    fence = fill_behind_a_fence()
    kept = pinned_bytes(MIB)
    assert seconds_to_run_out(16 * MIB) < 5
    threading.Timer(0.3, fence.signal).start()
    assert seconds_to_run_out(15 * MIB // 2) < 5 and kept.is_pinned()


def test_a_reserve_or_a_limit_can_be_filled():
    for option in "reserve", "limit":
        allocator = tdma.torch.install_pinned(tdma.Allocator(**{option: 64 * MIB}))
        for count in 2, 32, 1:
            tensors = [pinned_bytes(64 * MIB // count) for _ in range(count)]
            assert all(map(allocator.owns, tensors))
            seconds_to_run_out(1)
            del tensors


def test_tensors_start_on_a_page_with_both_allocators():
    assert tdma.torch.install() is tdma.torch.install_pinned()
    tensors = [torch.ones(size, dtype=torch.uint8).pin_memory()
               for size in [mmap.PAGESIZE, mmap.PAGESIZE + 1, 100_001, MIB + 64] * 3]
    assert [tensor.data_ptr() % mmap.PAGESIZE for tensor in tensors] == [0] * 12


def test_any_memory_of_the_allocator_is_pinned():
    allocator = tdma.torch.install_pinned(tdma.Allocator())
    assert tdma.torch._pinned_allocator() is allocator
    shared = tdma.SharedBuffer(MIB, allocator=allocator)
    assert torch.frombuffer(shared, dtype=torch.uint8).is_pinned()


def test_emptying_the_host_cache_trims():
    if not hasattr(torch.accelerator, "empty_host_cache"):
        raise Skip("this PyTorch has no empty_host_cache()")
    allocator = tdma.torch.install_pinned()
    assert pinned_bytes(MIB).is_pinned() and allocator.stats().bytes_reserved
    torch.accelerator.current_device_index()
    torch.accelerator.empty_host_cache()
    assert not allocator.stats().bytes_reserved


def test_the_profiler_sees_memory():
    tdma.torch.install_pinned()
    assert profiled_bytes(lambda: torch.empty(1000, pin_memory=True)) == [4000, -4000]


def test_spilling_is_counted():
    allocator = tdma.torch.install_pinned(tdma.Allocator(limit=4 * MIB, spill=True))
    tensor = torch.ones(2 * MIB).pin_memory()
    assert not tensor.is_pinned() and tensor.sum() == 2 * MIB and allocator.stats().spills == 1


def test_another_extensions_backend_is_left_alone():
    if hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"):
        torch.utils.backend_registration._setup_privateuseone_for_python_backend()
    else:
        torch.utils.rename_privateuse1_backend("other")
        torch._register_device_module("other", torch.cpu)
    with raises(RuntimeError, "PrivateUse1|accelerator"):
        tdma.torch.install_pinned()


def direct_source():
    """The guest's NVMe disk, or else a file like it. /tmp may not take O_DIRECT."""
    if os.environ.get("TDMA_DISK"):
        return os.environ["TDMA_DISK"]
    path = TOP / "build/runtimes/direct-input"
    path.write_bytes(pattern(0, 4 * MIB))
    return path


def pattern(start, end):
    return b"".join(b"%015d\n" % offset for offset in range(start, end, 16))


def test_o_direct_fills_a_tensor():
    tdma.torch.install_pinned()
    try:
        file = os.open(direct_source(), os.O_RDONLY | os.O_DIRECT)
    except OSError as error:
        raise Skip(f"no O_DIRECT here: {error}")
    # Its odd size would misalign the next tensor, if tensors were not aligned to pages.
    odd = torch.empty(100_001, dtype=torch.uint8, pin_memory=True)
    tensor = torch.empty(3 * MIB // 4, pin_memory=True)
    assert os.preadv(file, [tensor.numpy()], 4096) == 3 * MIB
    assert tdma.owns(odd) and tdma.owns(tensor)
    assert tensor.numpy().tobytes() == pattern(4096, 4096 + 3 * MIB)


def test_the_manual():
    run_snippets("Pinned tensors")
