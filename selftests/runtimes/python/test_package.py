# SPDX-License-Identifier: GPL-2.0-only
"""Allocators, buffers and fences, with no runtime."""

import copy
import errno
import os
import pickle
from pathlib import Path

import tdma
from support import MIB, ON_DEVICE, assert_empty, exits_normally, physical_address, raises
from tdma._native import buffer_address


def test_a_buffer_is_writable_aligned_bytes():
    buffer = tdma.Buffer(1001, align=4096)
    view = memoryview(buffer)
    view[-3:] = b"end"
    assert (len(buffer), view.format, bytes(buffer)) == (1001, "B", bytes(998) + b"end")
    assert buffer_address(buffer) % 4096 == 0
    assert "1001 bytes" in repr(buffer)
    assert bytes(tdma.Buffer(0)) == b""


def test_recycled_memory_is_zeroed():
    for size in (100, 100_000, 3 * MIB):
        memoryview(tdma.Buffer(size))[:] = b"x" * size
        assert bytes(tdma.Buffer(size)) == bytes(size)


def test_a_view_keeps_its_buffer_and_a_buffer_outlives_its_allocator():
    view = memoryview(tdma.Buffer(MIB, allocator=tdma.Allocator()))[5:]
    address = buffer_address(view)
    view[0] = 7
    assert tdma.owns(address) and view[0] == 7
    del view
    assert not tdma.owns(address)


def test_an_unused_dlpack_capsule_holds_the_buffer_and_lets_it_go():
    for version in (None, (0, 8), (1, 0), (2, 0)):
        capsule = tdma.Buffer(MIB).__dlpack__(max_version=version)
        assert ("versioned" in repr(capsule)) == bool(version and version[0])
        assert tdma.stats().bytes_in_use >= MIB
        del capsule
        assert_empty(tdma.default())


def test_dlpack_refuses_what_it_cannot_do():
    for request in ({"copy": True}, {"stream": 1}, {"dl_device": (2, 0)}):
        with raises(BufferError):
            tdma.Buffer(1).__dlpack__(**request)


def test_owns():
    other = tdma.Allocator()
    buffer = tdma.Buffer(100, allocator=other)
    assert tdma.owns(buffer) and tdma.owns(memoryview(buffer)[::-3]) and other.owns(buffer)
    assert not any([tdma.default().owns(buffer), tdma.owns(bytearray(9)), tdma.owns(0)])
    with raises(TypeError, "expected a tensor.* not list"):
        tdma.owns([buffer])


def test_phys_addr():
    view = memoryview(tdma.Buffer(5 * MIB))
    with raises(ValueError, "not tdma's"):
        tdma.phys_addr(b"ordinary")
    if not ON_DEVICE:
        with raises(OSError, rf"Errno {errno.EOPNOTSUPP}\].*host backend"):
            tdma.phys_addr(view)
        return
    for offset in (0, 4097, 5 * MIB - 1):
        view[offset] = 1
        assert tdma.phys_addr(view[offset:]) == tdma.phys_addr(view) + offset
        assert tdma.phys_addr(view[offset:]) == physical_address(buffer_address(view) + offset)


def test_stats_and_trim():
    tdma.set_default(tdma.Allocator(limit=32 * MIB))
    buffers = [tdma.Buffer(3 * MIB), tdma.Buffer(5 * MIB)]
    del buffers[1]
    stats = tdma.stats()
    assert (stats.allocations, stats.bytes_limit, stats.spills) == (2, 32 * MIB, 0)
    assert [count // MIB for count in (stats.bytes_in_use, stats.largest_allocation,
                                       stats.peak_bytes_in_use)] == [3, 5, 8]
    tdma.trim()
    assert tdma.stats().bytes_reserved == 4 * MIB < stats.bytes_reserved


def test_running_out_gives_the_reason():
    limited = tdma.Allocator(limit=4 * MIB, spill=True)
    with raises(MemoryError, "limit"):
        tdma.Buffer(5 * MIB, allocator=limited)
    assert "limit" in tdma.last_error()
    for size in (1 << 50, (1 << 63) - 1):
        with raises(MemoryError, "."):
            tdma.Buffer(size)


def test_bad_arguments():
    for kind, pattern, call in [
        (ValueError, "-1 is negative", lambda: tdma.Buffer(-1)),
        (ValueError, "-1 is negative", lambda: tdma.Allocator(limit=-1)),
        (ValueError, "power of two", lambda: tdma.Buffer(1, align=48)),
        (OverflowError, "", lambda: tdma.Buffer(1 << 64)),
        (TypeError, "", lambda: tdma.Buffer(1.5)),
        (TypeError, "tdma.Allocator, not str", lambda: tdma.Buffer(1, allocator="/dev/tdma0")),
        (TypeError, "tdma.Allocator, not NoneType", lambda: tdma.set_default(None)),
        (ValueError, "null byte", lambda: tdma.Allocator("/dev/tdma0\0")),
        (FileNotFoundError, "/dev/tdma999", lambda: tdma.Allocator(Path("/dev/tdma999"))),
        (FileNotFoundError, "/dev/no", lambda: tdma.Allocator(os.fsdecode(b"/dev/no\xff"))),
        (ValueError, "not tdma's", lambda: tdma.Fence(b"ordinary")),
        (TypeError, "pickle", lambda: pickle.dumps(tdma.Buffer(1))),
        (TypeError, "pickle", lambda: copy.copy(tdma.default())),
    ]:
        with raises(kind, pattern):
            call()
    assert_empty(tdma.default())


def test_a_fence_holds_memory_until_it_is_signalled():
    fence = tdma.Fence(memoryview(tdma.Buffer(MIB))[100:])
    tdma.trim()
    assert tdma.stats().bytes_fenced >= MIB
    fence.signal()
    assert_empty(tdma.default())
    fence.signal()


def test_the_limit_can_count_fenced_memory():
    limited = tdma.Allocator(limit=4 * MIB, limit_fenced=True)
    fence = tdma.Fence(tdma.Buffer(3 * MIB, allocator=limited))
    with raises(MemoryError, "limit"):
        tdma.Buffer(3 * MIB, allocator=limited)
    fence.signal()
    tdma.Buffer(3 * MIB, allocator=limited)
    assert_empty(limited)


@exits_normally
def test_exit_with_everything_alive():
    global kept
    buffer = tdma.Buffer(MIB)
    kept = [buffer, buffer.__dlpack__(), tdma.Fence(buffer), tdma.Allocator()]
    kept.append(kept)
