# SPDX-License-Identifier: MIT
"""What works on any tensor, array, buffer or address: looking it up, and fencing it."""

import numbers

from . import _native


class Fence(_native.Fence):
    """Delays reuse of the whole buffer that contains some memory, until signal() is called.

    If the fence is dropped without being signalled, that buffer is never reused.
    """

    __slots__ = ()

    def __new__(cls, memory: object) -> "Fence":
        return super().__new__(cls, address_of(memory))


def address_of(memory: object) -> int:
    if isinstance(memory, numbers.Integral):
        return int(memory)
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
    return _native.owns(address_of(memory))


def phys_addr(memory: object) -> int:
    """The physical address of the first element, which a device behind an IOMMU cannot use."""
    return _native.phys_addr(address_of(memory))


def cuda_fence(memory: object, stream: int) -> None:
    """Delay reuse of the buffer that contains memory until a CUDA stream's queued work is done."""
    _native.cuda_fence(address_of(memory), stream)
