# SPDX-License-Identifier: MIT
"""Pinnable huge-page memory from a tdma pool.

tdma.numpy and tdma.torch make those libraries allocate from it. Neither library is imported until
its adapter is used.
"""

# Left out of __all__, where "import *" would shadow the libraries of the same names.
from . import numpy as numpy, torch as torch  # noqa: F401
from ._address import Fence, cuda_fence, owns, phys_addr
from ._allocator import (Allocator, Pool, Stats, default, last_error, pools, record, set_default,
                         stats, trim)
from ._buffer import Buffer, SharedBuffer

__all__ = ["Allocator", "Buffer", "Fence", "Pool", "SharedBuffer", "Stats", "cuda_fence", "default",
           "last_error", "owns", "phys_addr", "pools", "record", "set_default", "stats", "trim"]
