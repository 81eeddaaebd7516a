# SPDX-License-Identifier: GPL-2.0-only
"""install_pinned() in a CUDA build that is told it has a GPU. PyTorch cannot pin without one."""

import ctypes
import os

import tdma
import torch
from support import MIB, TOP, raises


def pretend_to_have_a_gpu():
    torch.cuda.device_count = lambda: 1
    driver = ctypes.CDLL(str(TOP / "build/mock/libcuda.so.1"))
    driver.mock_is_started.restype = ctypes.c_bool
    return driver


def holds_in_a_child(condition):
    child = os.fork()
    if not child:
        os._exit(not condition())
    return os.waitpid(child, 0)[1] == 0


def test_installing_starts_nothing():
    driver = pretend_to_have_a_gpu()
    allocator = tdma.torch.install_pinned()
    assert not driver.mock_is_started() and not torch.cuda.is_initialized()
    assert not hasattr(torch, "tdma") and torch.accelerator.current_accelerator().type == "cuda"
    buffer = tdma.Buffer(MIB, allocator=allocator)
    assert driver.mock_registrations() == 1 and allocator.owns(buffer)


def test_pytorch_reads_the_allocators_statistics():
    driver = pretend_to_have_a_gpu()
    buffer = tdma.Buffer(MIB, allocator=tdma.torch.install_pinned())
    stats = torch._C._cuda_hostMemoryStats()
    assert stats["allocated_bytes"]["current"] == driver.mock_registered_bytes() >= len(buffer)
    assert stats["allocations"]["peak"] == stats["num_host_alloc"] == 1


def test_an_allocator_that_registers_nothing_is_refused():
    pretend_to_have_a_gpu()
    with raises(ValueError, "gpu="):
        tdma.torch.install_pinned(tdma.Allocator())
    with raises(TypeError, "expected a tdma.Allocator"):
        tdma.torch.install_pinned(0)


def test_a_forked_child_gets_an_allocator_that_registers():
    def registers():
        buffer = tdma.Buffer(MIB, allocator=tdma._pinning._installed.allocator)
        stats = torch._C._cuda_hostMemoryStats()
        return (driver.mock_registrations() == stats["num_host_alloc"] == 1 and
                not parents.owns(buffer))

    driver = pretend_to_have_a_gpu()
    parents = tdma.torch.install_pinned()
    assert holds_in_a_child(registers)


def test_a_forked_child_does_not_guess_the_callers_options():
    pretend_to_have_a_gpu()
    tdma.torch.install_pinned(tdma.Allocator(gpu="current", limit=MIB))
    assert holds_in_a_child(lambda: tdma._pinning._installed is None)
