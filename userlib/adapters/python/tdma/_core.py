# SPDX-License-Identifier: MIT
"""Allocators, buffers and fences, and the functions that look up an address."""

import os
from typing import NamedTuple

from . import _native

_DLPACK_CPU = (1, 0)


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


class Allocator(_native.Allocator):
    """A heap in one pool. Its memory stays valid for as long as anything uses it.

    device: the pool's path; by default $TDMA_DEVICE, or else /dev/tdma0
    near: instead of device, the pool nearest to "thread" or to a PCI address
    near_scattered: let near pick a scattered pool too
    limit: the most bytes that may be in use, or 0 for no limit
    limit_fenced: count freed memory that a fence still holds against the limit
    reserve: allocate this many bytes from the pool now, and serve every request from them
    spill: fall back to ordinary memory for tensors that do not fit, and count them
    gpu: register the memory with CUDA, through this GPU

    A forked child gets a private copy of the memory in use, as it would from malloc.
    """

    __slots__ = ()

    def __new__(cls, device: str | os.PathLike[str] | None = None, *, near: str | None = None,
                limit: int = 0, limit_fenced: bool = False, reserve: int = 0, spill: bool = False,
                gpu: int | None = None, near_scattered: bool = False) -> "Allocator":
        path = None if device is None else os.fsencode(device)
        return super().__new__(cls, path, near, near_scattered, limit, limit_fenced, reserve,
                               spill, gpu is not None, gpu or 0)

    def owns(self, memory: object) -> bool:
        """Like tdma.owns(), but only for this allocator's memory."""
        return self._owns(_address(memory))

    def stats(self) -> Stats:
        return Stats(*self._stats())


class Buffer(_native.Buffer):
    """Raw memory from the pool, shared without copying through the buffer protocol and DLPack.

    It is freed once the buffer and all its views are gone. If it does not fit, MemoryError is
    raised, even if the allocator spills.
    """

    __slots__ = ()

    def __new__(cls, size: int, *, align: int = 64, zero: bool = True,
                allocator: Allocator | None = None) -> "Buffer":
        return super().__new__(cls, or_default(allocator), size, align, zero)

    def __repr__(self) -> str:
        return f"<tdma.Buffer of {len(self)} bytes at {_address(self):#x}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __dlpack__(self, *, stream: object = None, max_version: tuple[int, int] | None = None,
                   dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> object:
        if stream is not None or dl_device not in (None, _DLPACK_CPU) or copy:
            raise BufferError("a tdma.Buffer is exported in place, on the CPU, with no stream")
        if max_version and max_version[0] >= 1:
            return self._export_versioned()
        return self._export_legacy()


class Fence(_native.Fence):
    """Delays reuse of the whole buffer that contains some memory, until signal() is called.

    If the fence is dropped without being signalled, that buffer is never reused.
    """

    __slots__ = ()

    def __new__(cls, memory: object) -> "Fence":
        return super().__new__(cls, _address(memory))


# dict.setdefault() is atomic, and unlike a lock cannot be left held in a forked child.
_process: dict[str, Allocator] = {}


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


def _address(memory: object) -> int:
    if isinstance(memory, int):
        return memory
    if hasattr(memory, "data_ptr"):
        return int(memory.data_ptr())
    # NumPy offers no buffer for some types, such as dates.
    interface = getattr(memory, "__array_interface__", None)
    if interface and isinstance(interface.get("data"), tuple):
        return int(interface["data"][0])
    try:
        return _native.buffer_address(memory)
    except TypeError:
        raise TypeError("expected a tensor, an array, a buffer or an address, "
                        f"not {type(memory).__name__}") from None


def owns(memory: object) -> bool:
    """Whether a tensor, an array, a buffer, a view of one or an address is in tdma's memory."""
    return _native.owns(_address(memory))


def phys_addr(memory: object) -> int:
    """The physical address of the first element, which a device behind an IOMMU cannot use."""
    return _native.phys_addr(_address(memory))


def cuda_fence(memory: object, stream: int) -> None:
    """Delay reuse of the buffer that contains memory until a CUDA stream's queued work is done."""
    _native.cuda_fence(_address(memory), stream)


def stats() -> Stats:
    """The default allocator's counters."""
    return default().stats()


def trim() -> None:
    """Return the default allocator's unused memory to the pool."""
    default().trim()


def last_error() -> str:
    """Why this thread's last allocation failed, which NumPy's MemoryError leaves out."""
    return _native.last_error()
