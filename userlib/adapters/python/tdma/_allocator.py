# SPDX-License-Identifier: MIT
"""Allocators, the default one, and the pools that they can use."""

import itertools
import math
import os
import time
import warnings
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Literal, NamedTuple, TypeVar

from . import _native
from ._address import address_of

_Self = TypeVar("_Self")

_ANY_GPU = -2
_LARGE_COPY = 256 << 20
_LONGEST_WAIT_MS = 2 ** 31 - 1
_SIGNAL_CHECK_MS = 100


class Stats(NamedTuple):
    """An allocator's counters: those of struct tdma_stats, and the totals of all spills."""

    allocations: int
    bytes_in_use: int
    peak_bytes_in_use: int
    largest_allocation: int
    bytes_reserved: int
    bytes_limit: int
    largest_free_block: int
    bytes_fenced: int
    bytes_total: int
    spills: int
    spilled_bytes: int


class Pool(NamedTuple):
    """One of the module's pools, as in struct tdma_pool_info."""

    device: str
    total_bytes: int
    free_bytes: int
    max_bytes: int
    node: int
    scattered: bool


class Deadline:
    """The end of a wait of some seconds, or of None for no limit."""

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"a timeout of {timeout} is neither None nor a number of seconds")
        self.end = math.inf if timeout is None else time.monotonic() + timeout

    def milliseconds(self) -> int:
        """What is left, up to the most that one call of the library can wait."""
        return math.ceil(min(max(self.end - time.monotonic(), 0) * 1000, _LONGEST_WAIT_MS))


class Allocator(_native.Allocator):
    """A heap in one pool. Its memory stays valid for as long as anything uses it.

    device: the pool's path; by default $TDMA_DEVICE, or else /dev/tdma0
    near: instead of device, the pool nearest to "thread" or to a PCI address
    near_scattered: let near pick a scattered pool too
    limit: the most bytes that may be in use, or 0 for no limit
    limit_fenced: count freed memory that a fence still holds against the limit
    reserve: allocate this many bytes from the pool now, and serve every request from them
    spill: fall back to ordinary memory for tensors that do not fit, and count them
    gpu: register the memory with CUDA, through this GPU, or "current" for one that is in use
    fork: "copy" gives a forked child a private copy of the memory in use, as malloc would. "share"
        copies nothing: the child sees the parent's writes, and must not use what the parent frees.
    """

    __slots__ = ("__weakref__",)

    def __new__(cls, device: str | os.PathLike[str] | None = None, *, near: str | None = None,
                limit: int = 0, limit_fenced: bool = False, reserve: int = 0, spill: bool = False,
                gpu: int | Literal["current"] | None = None, near_scattered: bool = False,
                fork: Literal["copy", "share"] = "copy") -> "Allocator":
        if fork not in ("copy", "share"):
            raise ValueError(f'fork={fork!r} is neither "copy" nor "share"')
        if isinstance(gpu, str) and gpu != "current":
            raise ValueError(f'gpu={gpu!r} is neither a number nor "current"')
        path = None if device is None else os.fsencode(device)
        self = super().__new__(cls, path, near, near_scattered, limit, limit_fenced, reserve, spill,
                               gpu is not None, _ANY_GPU if isinstance(gpu, str) else gpu or 0,
                               fork == "copy")
        # The host backend's memory is copied on write, unless it is told to act as a pool.
        if fork == "copy" and (self.device or os.environ.get("TDMA_HOST_SHARED") == "1"):
            _copied_at_fork.add(self)
        return self

    def __repr__(self) -> str:
        if self.closed:
            return "<tdma.Allocator, closed>"
        stats = self.stats()
        limit = f" of at most {stats.bytes_limit}" if stats.bytes_limit else ""
        return (f"<tdma.Allocator on {self.device or 'the host backend'}"
                f"{' for CUDA' if self._cuda else ''}, {stats.bytes_in_use}{limit} bytes in use>")

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def device(self) -> str | None:
        """The pool's path, or None on the host backend."""
        return self._device()

    def close(self) -> None:
        """Refuse further calls. Buffers stay valid, and a runtime that it serves keeps working."""
        if _process.get("default") is self:
            _process.pop("default", None)
        _copied_at_fork.discard(self)
        self._close()

    def owns(self, memory: object) -> bool:
        """Like tdma.owns(), but only for this allocator's memory."""
        return self._owns(address_of(memory))

    def stats(self) -> Stats:
        return Stats(*self._stats()[:-1])

    def synchronize(self, timeout: float | None = None) -> None:
        """Wait until no fence is pending, or raise TimeoutError after so many seconds."""
        deadline = Deadline(timeout)
        while True:
            # The library's wait ignores signals, so Ctrl-C needs short ones.
            try:
                return self._synchronize(min(deadline.milliseconds(), _SIGNAL_CHECK_MS))
            except TimeoutError:
                if not deadline.milliseconds():
                    raise

    @contextmanager
    def record(self, path: str | os.PathLike[str]) -> Iterator[None]:
        """Write a trace of the allocations in the with block: a row id,lower,upper,size each."""
        self._record(os.fsencode(path))
        try:
            yield
        finally:
            if not self.closed:
                self._record(None)


# dict.setdefault() is atomic, and unlike a lock cannot be left held in a forked child.
_process: dict[str, Allocator] = {}
_copied_at_fork: "weakref.WeakSet[Allocator]" = weakref.WeakSet()


def _warn_of_large_copy() -> None:
    for allocator in list(_copied_at_fork):
        *counters, imported = allocator._stats()
        copied = Stats(*counters).bytes_in_use - imported
        if copied >= _LARGE_COPY:
            _copied_at_fork.discard(allocator)
            warnings.warn(f"each fork copies the {copied >> 20} MiB that tdma has in use; "
                          'tdma.Allocator(fork="share") copies nothing', RuntimeWarning,
                          stacklevel=2)


os.register_at_fork(before=_warn_of_large_copy)


def default() -> Allocator:
    """The allocator that is used when none is passed. The first call opens it."""
    return _process.get("default") or _process.setdefault("default", Allocator())


def set_default(allocator: Allocator) -> None:
    """Replace the default allocator. A runtime keeps the one that it was installed with."""
    _process["default"] = _checked(allocator)


def or_default(allocator: Allocator | None) -> Allocator:
    return default() if allocator is None else _checked(allocator)


def _checked(allocator: object) -> Allocator:
    if not isinstance(allocator, Allocator):
        raise TypeError(f"expected a tdma.Allocator, not {type(allocator).__name__}")
    return allocator


def pools() -> list[Pool]:
    """The module's pools, in the order of their numbers; none if it is not loaded."""
    found = map(_native.get_pool, itertools.count())
    return [Pool(*info) for info in itertools.takewhile(bool, found) if info]


def record(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Trace the default allocator, inside the with block."""
    return default().record(path)


def stats() -> Stats:
    """The default allocator's counters."""
    return default().stats()


def trim() -> None:
    """Return the default allocator's unused memory to the pool."""
    default().trim()


def last_error() -> str:
    """Why this thread's last allocation failed, which NumPy's MemoryError leaves out."""
    return _native.last_error()
