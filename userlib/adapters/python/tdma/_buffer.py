# SPDX-License-Identifier: MIT
"""Raw memory: a process's own, or in a file that processes share."""

import errno
import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from . import _native
from ._address import address_of
from ._allocator import Allocator, Deadline, or_default, pools

_Self = TypeVar("_Self")
_Shared = TypeVar("_Shared", bound="SharedBuffer")

_DLPACK_CPU = (1, 0)


class Buffer(_native.Buffer):
    """Raw memory from the pool, shared without copying through the buffer protocol and DLPack.

    It is freed once the buffer is closed or gone, and all its views are gone. If it does not fit,
    MemoryError is raised, even if the allocator spills. With a timeout in seconds, or None for no
    limit, it waits for memory first, and then raises TimeoutError.
    """

    __slots__ = ()

    def __new__(cls, size: int, *, align: int = 64, zero: bool = True,
                allocator: Allocator | None = None, timeout: float | None = 0) -> "Buffer":
        deadline = Deadline(timeout)
        wait_ms = 0 if timeout == 0 else max(deadline.milliseconds(), 1)
        while True:
            try:
                return super().__new__(cls, or_default(allocator), size, align, zero, wait_ms)
            except (InterruptedError, TimeoutError) as error:
                if error.errno != errno.EINTR and not deadline.milliseconds():
                    raise
            wait_ms = max(deadline.milliseconds(), 1)

    def __repr__(self) -> str:
        return "<tdma.Buffer, closed>" if self.closed else f"<tdma.Buffer {self._extent()}>"

    def _extent(self) -> str:
        return f"of {len(self)} bytes at {address_of(self):#x}"

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __dlpack__(self, *, stream: object = None, max_version: tuple[int, int] | None = None,
                   dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> object:
        if stream is not None or dl_device not in (None, _DLPACK_CPU):
            raise BufferError("a tdma.Buffer is exported on the CPU, with no stream")
        exported = self
        if copy:
            exported = Buffer(len(self), zero=False)
            view_of(exported)[:] = view_of(self)
        if max_version and max_version[0] >= 1:
            return exported._export_versioned(bool(copy))
        return exported._export_legacy()


def view_of(buffer: Buffer) -> memoryview:
    # Type checkers know of __buffer__() only from Python 3.12.
    return memoryview(buffer)  # type: ignore[arg-type]


def alignment_for(size: int) -> int:
    """A tensor of a page or more starts on one, so that O_DIRECT can fill it."""
    return mmap.PAGESIZE if size >= mmap.PAGESIZE else 64


def copy_of(memory: memoryview, allocator: Allocator) -> memoryview:
    size = len(memory)
    copy = view_of(Buffer(size, align=alignment_for(size), zero=False, allocator=allocator))
    copy[:] = memory
    return copy


class SharedBuffer(Buffer):
    """A zeroed buffer in a file. Sent by multiprocessing, it arrives as the same memory.

    Without a path the file is anonymous. With one it is created there, on a mount of tdmafs, with
    this mode less the umask, and lasts until it is removed.
    """

    __slots__ = ()

    def __new__(cls: type[_Shared], size: int, path: str | os.PathLike[str] | None = None, *,
                mode: int = 0o600, allocator: Allocator | None = None) -> _Shared:
        if path is None:
            return cls._create(or_default(allocator), size)._sendable()
        if size <= 0:
            raise ValueError(f"a shared buffer cannot have {size} bytes")
        fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        try:
            os.posix_fallocate(fd, 0, size)
            return cls._of_file(fd, path, allocator)
        except BaseException:
            os.unlink(path)
            raise
        finally:
            os.close(fd)

    @classmethod
    def open(cls: type[_Shared], path: str | os.PathLike[str], *, readonly: bool = False,
             allocator: Allocator | None = None) -> _Shared:
        """Map the whole of a file that exists."""
        # Without O_NONBLOCK, opening a FIFO would wait and not fail.
        fd = os.open(path, (os.O_RDONLY if readonly else os.O_RDWR) | os.O_NONBLOCK)
        try:
            return cls._of_file(fd, path, allocator)
        finally:
            os.close(fd)

    @classmethod
    def from_fd(cls: type[_Shared], fd: int, *, allocator: Allocator | None = None) -> _Shared:
        """Map the whole of an open file. The caller still closes fd."""
        try:
            return cls._import(or_default(allocator), fd)._sendable()
        except OSError as error:
            if allocator is None and error.errno in (errno.EXDEV, errno.ENOENT):
                for pool in pools():
                    with suppress(OSError), Allocator(pool.device) as other:
                        return cls._import(other, fd)._sendable()
            raise

    @classmethod
    def _of_file(cls: type[_Shared], fd: int, path: str | os.PathLike[str],
                 allocator: Allocator | None) -> _Shared:
        try:
            return cls.from_fd(fd, allocator=allocator)
        except ValueError as error:
            raise ValueError(f"cannot map {os.fspath(path)!r}: {error}") from None

    def _sendable(self: _Shared) -> _Shared:
        # Imported here, since it would double the time that importing tdma takes.
        from multiprocessing.reduction import ForkingPickler

        ForkingPickler.register(type(self), _send)
        return self

    def __repr__(self) -> str:
        if self.closed:
            return "<tdma.SharedBuffer, closed>"
        return f"<tdma.SharedBuffer {self._extent()}{', read-only' if self.readonly else ''}>"

    @property
    def readonly(self) -> bool:
        return view_of(self).readonly

    def fileno(self) -> int:
        """The file's descriptor, which the buffer closes."""
        if self.closed:
            raise ValueError("the buffer is closed")
        return self._fd

    def export(self, *, readonly: bool = False) -> int:
        """Return a new descriptor of a dma-buf over the buffer. The caller closes it."""
        return self._export_dmabuf(readonly)


class Descriptor(Protocol):
    """A descriptor on its way to another process, which takes it once."""

    def detach(self) -> int: ...


def descriptor_of(buffer: SharedBuffer) -> Descriptor:
    from multiprocessing.reduction import DupFd

    sent: Descriptor = DupFd(buffer.fileno())
    return sent


def _send(buffer: SharedBuffer) -> tuple[Callable[..., object], tuple[object, ...]]:
    return _receive, (type(buffer), descriptor_of(buffer))


def _receive(cls: type[_Shared], sent: Descriptor) -> _Shared:
    fd = sent.detach()
    try:
        return cls.from_fd(fd)
    finally:
        os.close(fd)
