# SPDX-License-Identifier: GPL-2.0-only
"""Allocators, buffers and fences, with no runtime."""

import copy
import errno
import gc
import os
import pickle
import signal
import tempfile
import threading
import time
import warnings
from pathlib import Path

import tdma
from support import (MIB, ON_DEVICE, assert_empty, exits_normally, physical_address, pool_counter,
                     raises)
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
    for request in ({"stream": 1}, {"dl_device": (2, 0)}):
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
        with raises(OSError, rf"Errno {errno.EOPNOTSUPP}\] only a pool's.*host backend"):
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
        (ValueError, "timeout of -1", lambda: tdma.Buffer(1, timeout=-1)),
        (ValueError, "timeout of nan", lambda: tdma.default().synchronize(float("nan"))),
        (ValueError, "fork='cow' is neither", lambda: tdma.Allocator(fork="cow")),
        (ValueError, "gpu='cuda:0' is neither", lambda: tdma.Allocator(gpu="cuda:0")),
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


def test_closing_a_buffer_frees_it_once_its_views_are_gone():
    with tdma.Buffer(MIB) as buffer:
        view = memoryview(buffer)
    view[-1] = 1
    assert buffer.closed and tdma.owns(view) and repr(buffer) == "<tdma.Buffer, closed>"
    for use in (len, memoryview, tdma.Buffer.__dlpack__):
        with raises(ValueError, "closed"):
            use(buffer)
    buffer.close()
    del view
    assert_empty(tdma.default())


def test_a_closed_allocator_refuses_calls_and_keeps_its_buffers():
    with tdma.Allocator(limit=8 * MIB) as allocator:
        buffer = tdma.Buffer(MIB, allocator=allocator)
        place = "/dev/tdma0" if ON_DEVICE else "the host backend"
        assert repr(allocator) == (f"<tdma.Allocator on {place}, "
                                   f"{MIB} of at most {8 * MIB} bytes in use>")
    assert tdma.owns(buffer) and repr(allocator) == "<tdma.Allocator, closed>"
    for call in (allocator.stats, allocator.trim, allocator.synchronize, lambda: allocator.owns(0),
                 lambda: tdma.Buffer(1, allocator=allocator)):
        with raises(ValueError, "closed"):
            call()
    allocator.close()
    tdma.default().close()
    assert tdma.owns(tdma.Buffer(1))


def test_waiting_for_memory():
    limited = tdma.Allocator(limit=4 * MIB)
    held = tdma.Buffer(3 * MIB, allocator=limited)
    start = time.monotonic()
    with raises(TimeoutError, "limit"):
        tdma.Buffer(3 * MIB, allocator=limited, timeout=0.2)
    assert time.monotonic() - start >= 0.2
    with raises(MemoryError, "limit"):
        tdma.Buffer(5 * MIB, allocator=limited, timeout=None)
    threading.Timer(0.5, lambda: (limited.close(), held.close())).start()
    assert len(tdma.Buffer(3 * MIB, allocator=limited, timeout=None)) == 3 * MIB


def test_waiting_for_fences():
    fence = tdma.Fence(tdma.Buffer(MIB))
    with raises(TimeoutError):
        tdma.default().synchronize(0.15)
    threading.Timer(0.15, fence.signal).start()
    tdma.default().synchronize()
    assert tdma.stats().bytes_fenced == 0


def test_a_wait_goes_on_after_a_signal_unless_its_handler_raises():
    def third_raises(*_):
        calls.append(None)
        if len(calls) == 3:
            raise KeyError

    tdma.set_default(tdma.Allocator(limit=4 * MIB, limit_fenced=True))
    fence = tdma.Fence(tdma.Buffer(3 * MIB))
    signal.signal(signal.SIGALRM, third_raises)
    for wait in (lambda: tdma.Buffer(3 * MIB, timeout=None), tdma.default().synchronize):
        calls = []
        with raises(KeyError):
            signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
            wait()
        signal.setitimer(signal.ITIMER_REAL, 0)
    fence.signal()


def test_garbage_is_collected_before_a_memory_error():
    tdma.set_default(tdma.Allocator(limit=4 * MIB))
    gc.disable()
    for kind in (tdma.Buffer, tdma.SharedBuffer) * 2:
        cycle = [kind(3 * MIB)]
        cycle.append(cycle)
        del cycle
    assert not gc.isenabled()


def test_pools():
    if not ON_DEVICE:
        assert len(tdma.pools()) == len(list(Path("/sys/class/tdma").glob("tdma*")))
        return
    pool, = tdma.pools()
    assert pool == ("/dev/tdma0", *map(pool_counter, ("total_bytes", "free_bytes", "max_bytes")),
                    0, False)


def test_recording_a_trace():
    with tempfile.TemporaryDirectory() as folder:
        with tdma.record(Path(folder, "trace.csv")):
            tdma.Buffer(1000), tdma.Buffer(MIB)
            with raises(OSError, "recording"), tdma.record(Path(folder, "second.csv")):
                pass
        tdma.Buffer(7)
        head, *rows = Path(folder, "trace.csv").read_text().split()
    assert head == "id,lower,upper,size"
    assert sorted(int(row.split(",")[3]) for row in rows) == [1000, MIB]
    with raises(FileNotFoundError), tdma.record(Path(folder, "trace.csv")):
        pass


def child_sees_later_write(buffer):
    written, tell = os.pipe()
    child = os.fork()
    if not child:
        os.read(written, 1)
        os._exit(memoryview(buffer)[0])
    memoryview(buffer)[0] = 1
    os.write(tell, b"x")
    sees = os.waitpid(child, 0)[1] != 0
    memoryview(buffer)[0] = 0
    return sees


def test_a_large_copy_at_a_fork_warns_once_and_sharing_copies_nothing():
    os.environ["TDMA_HOST_SHARED"] = "1"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        with tdma.Buffer(256 * MIB, allocator=tdma.Allocator(fork="share")) as buffer:
            assert child_sees_later_write(buffer)
        with tdma.SharedBuffer(256 * MIB), tdma.Buffer(MIB) as buffer:
            assert not child_sees_later_write(buffer) and not caught
        with tdma.Buffer(256 * MIB) as buffer:
            assert not child_sees_later_write(buffer) and not child_sees_later_write(buffer)
    assert len(caught) == 1 and 'fork="share"' in str(caught[0].message)


@exits_normally
def test_exit_with_everything_alive():
    global kept
    buffer = tdma.Buffer(MIB)
    kept = [buffer, buffer.__dlpack__(), tdma.Fence(buffer), tdma.Allocator()]
    kept.append(kept)
