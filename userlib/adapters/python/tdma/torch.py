# SPDX-License-Identifier: MIT
"""Allocate PyTorch's CPU tensors, or only its pinned ones, from the pool."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _compile, _pinning, _weights
from ._allocator import Allocator, or_default

if TYPE_CHECKING:
    from ._loader import DataLoader as DataLoader  # noqa: F401

# DataLoader is left out, since looking at it imports PyTorch.
__all__ = ["build", "install", "install_pinned", "load_safetensors"]


def build() -> None:
    """Compile the adapters now, for example for a container image that will have no compiler.

    Before PyTorch 2.9 there is only install()'s.
    """
    _compile.load("cpu")
    if _compile.supports("pinned"):
        _compile.load("pinned")


def install(allocator: Allocator | None = None) -> Allocator:
    """Allocate all new CPU tensors from the pool, permanently. Return the allocator."""
    return _compile.serve("cpu", "tdma_torch_serve_cpu", or_default(allocator))


def install_pinned(allocator: Allocator | None = None) -> Allocator:
    """Allocate all new pinned tensors from the pool, permanently. Return the allocator.

    With a CUDA GPU, the allocator must have been opened with gpu=; by default a new one is opened.
    Without any accelerator, this registers a dummy one, which can only pin memory.
    """
    return _pinning.install(allocator)


def load_safetensors(path: str | os.PathLike[str], *, folder: str | os.PathLike[str] | None = None,
                     private: bool = False, allocator: Allocator | None = None) -> dict[str, Any]:
    """Return a file's tensors, pinned, over a copy on tdmafs that later calls and processes share.

    The tensors are read-only: a write to one kills the process with SIGSEGV.

    folder: where the copy lies; by default tdma-weights-UID on the pool's mount
    private: return writable copies of the tensors instead
    allocator: what maps the copy. By default it is install_pinned()'s, which is called if need be.
    """
    return _weights.load(path, folder, private, or_default(allocator or _pinned_allocator()))


def __getattr__(name: str) -> Any:
    if name != "DataLoader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("._loader", __package__).DataLoader


def _pinned_allocator() -> Allocator:
    """The allocator last given to install_pinned(), which is called if there is none."""
    return _pinning.current_allocator()
