# SPDX-License-Identifier: MIT
"""Contiguous, pinnable memory from a tdma pool.

tdma.numpy and tdma.torch put those libraries' tensors into it. Neither library is imported until
it is asked for.
"""

# Left out of __all__, where they would hide the libraries of the same names.
from . import numpy as numpy, torch as torch  # noqa: F401
from ._core import (Allocator, Buffer, Fence, Stats, cuda_fence, default, last_error, owns,
                    phys_addr, set_default, stats, trim)

__all__ = ["Allocator", "Buffer", "Fence", "Stats", "cuda_fence", "default", "last_error", "owns",
           "phys_addr", "set_default", "stats", "trim"]
