# SPDX-License-Identifier: GPL-2.0-only
"""The package's CUDA calls, on the mock driver."""

import ctypes

import tdma
from support import MIB, TOP, assert_empty, raises
from tdma._native import buffer_address


def load_mock():
    return ctypes.CDLL(str(TOP / "build/mock/libcuda.so.1"))


def test_memory_is_registered_and_fenced():
    driver, stream = load_mock(), ctypes.c_void_p()
    allocator = tdma.Allocator(gpu=0)
    buffer = tdma.Buffer(MIB, allocator=allocator)
    assert driver.mock_registrations() == 1
    driver.mock_stalled_stream(ctypes.byref(stream))
    gpu, source = ctypes.create_string_buffer(1), ctypes.c_void_p(buffer_address(buffer))
    assert driver.cuMemcpyHtoDAsync_v2(gpu, source, ctypes.c_size_t(1), stream) == 0
    tdma.cuda_fence(buffer, stream.value)
    del buffer
    allocator.trim()
    assert allocator.stats().bytes_fenced >= MIB
    driver.cuStreamSynchronize(stream)
    assert_empty(allocator)
    assert driver.mock_registrations() == 0


def test_the_drivers_errors_are_raised():
    load_mock()
    with raises(OSError, "cannot find that GPU"):
        tdma.Allocator(gpu=7)
    with raises(OSError, "cannot use that stream"):
        tdma.cuda_fence(tdma.Buffer(1), 0)
