# SPDX-License-Identifier: MIT
"""Allocate NumPy's arrays from the pool. This needs NumPy 1.22 or later."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from . import _native
from ._allocator import Allocator, or_default

__all__ = ["handler", "install"]


def _api() -> object:
    version = import_module("numpy").__version__
    major, minor = map(int, version.split(".")[:2])
    if (major, minor) < (1, 22):
        raise ImportError(f"NumPy {version} has no memory handlers; tdma needs 1.22 or later")
    return import_module(f"numpy.{'core' if major == 1 else '_core'}._multiarray_umath")._ARRAY_API


def install(allocator: Allocator | None = None) -> Allocator:
    """Allocate all new arrays from the pool, in every thread, permanently. Return the allocator."""
    allocator = or_default(allocator)
    _native.numpy_set_default(_api(), _native.numpy_handler(allocator))
    return allocator


@contextmanager
def handler(allocator: Allocator | None = None) -> Iterator[Allocator]:
    """Allocate this thread's or task's new arrays from the pool, inside the with block."""
    allocator = or_default(allocator)
    previous = _native.numpy_set_handler(_api(), _native.numpy_handler(allocator))
    try:
        yield allocator
    finally:
        _native.numpy_set_handler(_api(), previous)
