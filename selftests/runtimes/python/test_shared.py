# SPDX-License-Identifier: GPL-2.0-only
"""Buffers that processes share."""

import errno
import mmap
import multiprocessing
import os
import pickle
import subprocess
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import tdma
from support import (MIB, ON_DEVICE, TOP, Skip, assert_empty, eventually, open_descriptors,
                     pool_counter, raises, shared_folder)


def mark(buffer, offset):
    memoryview(buffer)[offset] = 7
    assert tdma.owns(buffer) and not os.get_inheritable(buffer.fileno())
    return tdma.phys_addr(buffer) if ON_DEVICE else None


def make_marked():
    buffer = tdma.SharedBuffer(5)
    mark(buffer, 4)
    return buffer


def check_start_method(method):
    context = multiprocessing.get_context(method)
    buffer = tdma.SharedBuffer(3 * MIB + 1)
    child = context.Process(target=mark, args=(buffer, -1))
    child.start()
    child.join()
    with ProcessPoolExecutor(1, context) as workers:
        assert workers.submit(mark, buffer, 0).result() == mark(buffer, 1)
        returned = workers.submit(make_marked).result()
    assert child.exitcode == 0 and bytes(buffer) == b"\7\7" + bytes(3 * MIB - 2) + b"\7"
    assert bytes(returned) == b"\0\0\0\0\7"


def test_it_is_the_same_memory_with_fork():
    check_start_method("fork")


def test_it_is_the_same_memory_with_spawn():
    check_start_method("spawn")


def test_it_is_the_same_memory_with_forkserver():
    check_start_method("forkserver")


def test_closing_gives_everything_back():
    tdma.SharedBuffer(1).close()
    descriptors = open_descriptors()
    with tdma.SharedBuffer(5 * MIB) as buffer:
        array = np.from_dlpack(buffer)
        assert repr(buffer).startswith(f"<tdma.SharedBuffer of {5 * MIB} bytes at 0x")
        assert not ON_DEVICE or eventually(lambda: pool_counter("file_bytes") == 6 * MIB)
    assert not array.any()
    with raises(ValueError, "closed"):
        buffer.fileno()
    del array
    assert open_descriptors() == descriptors and eventually(lambda: not pool_counter("file_bytes"))
    assert_empty(tdma.default())


def test_a_named_buffer_outlives_its_maker():
    with shared_folder() as folder:
        path = folder / "batch"
        if not os.fork():
            mark(tdma.SharedBuffer(1001, path), 1000)
            os._exit(0)
        assert os.wait()[1] == 0 and path.stat().st_mode & 0o777 == 0o600
        with tdma.SharedBuffer.open(path) as buffer:
            mark(buffer, 0)
        assert path.read_bytes() == b"\7" + bytes(999) + b"\7"
        with raises(FileExistsError):
            tdma.SharedBuffer(5, path)
        assert path.stat().st_size == 1001


def test_a_read_only_buffer_stays_so():
    with shared_folder() as folder:
        writer = tdma.SharedBuffer(MIB, folder / "weights")
        reader = tdma.SharedBuffer.open(folder / "weights", readonly=True)
        mark(writer, 5)
        ours, theirs = multiprocessing.Pipe()
        ours.send(reader)
        for buffer in reader, theirs.recv():
            assert buffer.readonly and "read-only" in repr(buffer) and memoryview(buffer)[5] == 7
            assert not np.asarray(buffer).flags.writeable
            with raises(BufferError, "read-only"):
                buffer.__dlpack__()
        assert buffer.__dlpack__(copy=True)
        if not np.__version__.startswith("1."):
            assert not np.from_dlpack(reader).flags.writeable


def test_bad_arguments_leave_nothing_behind():
    limited = tdma.Allocator(limit=MIB)
    tdma.default()
    with shared_folder() as folder:
        (folder / "empty").touch()
        os.mkfifo(folder / "fifo")
        descriptors = open_descriptors()
        for kind, pattern, call in [
            (ValueError, "empty", lambda: tdma.SharedBuffer(0)),
            (ValueError, "0 bytes", lambda: tdma.SharedBuffer(0, folder / "new")),
            (ValueError, "negative", lambda: tdma.SharedBuffer(-1)),
            (MemoryError, ".", lambda: tdma.SharedBuffer(1 << 50)),
            (MemoryError, "limit",
             lambda: tdma.SharedBuffer(2 * MIB, folder / "new", allocator=limited)),
            (FileNotFoundError, "missing", lambda: tdma.SharedBuffer.open(folder / "missing")),
            (ValueError, "/empty.*empty file", lambda: tdma.SharedBuffer.open(folder / "empty")),
            (ValueError, "fifo.*regular",
             lambda: tdma.SharedBuffer.open(folder / "fifo", readonly=True)),
            (OSError, "Bad file", lambda: tdma.SharedBuffer.from_fd(-1)),
            (TypeError, "pickle", lambda: pickle.dumps(tdma.SharedBuffer(1))),
        ]:
            with raises(kind, pattern):
                call()
        assert sorted(os.listdir(folder)) == ["empty", "fifo"]
        assert open_descriptors() == descriptors


def test_export():
    buffer = tdma.SharedBuffer(2 * MIB)
    if not ON_DEVICE:
        with raises(OSError, rf"Errno {errno.EOPNOTSUPP}\].*pool"):
            buffer.export()
        return
    dmabuf = buffer.export()
    assert "exp_name:\ttdma" in open(f"/proc/self/fdinfo/{dmabuf}").read()
    mmap.mmap(dmabuf, 2 * MIB)[-1] = 9
    assert memoryview(buffer)[-1] == 9
    with raises(PermissionError):
        mmap.mmap(buffer.export(readonly=True), 2 * MIB)


def test_a_buffer_of_another_pool_arrives():
    if not ON_DEVICE:
        raise Skip("it needs the module")
    tdmactl = TOP / "build/bin/tdmactl"
    device = subprocess.check_output([tdmactl, "create", "size=8M"], text=True).strip()
    try:
        ours, theirs = multiprocessing.Pipe()
        with tdma.Allocator(device) as other, tdma.SharedBuffer(1, allocator=other) as sent:
            ours.send(sent)
            with theirs.recv() as received:
                assert mark(received, 0) == tdma.phys_addr(sent) and bytes(sent) == b"\7"
            with raises(OSError, rf"Errno {errno.EXDEV}\]"):
                tdma.SharedBuffer.from_fd(sent.fileno(), allocator=tdma.default())
    finally:
        assert eventually(lambda: not subprocess.call([tdmactl, "destroy", device]))
