# SPDX-License-Identifier: MIT
"""Allocate PyTorch's CPU tensors, or only its pinned ones, from the pool."""

import ctypes
import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _compile, _weights
from ._allocator import Allocator, or_default

if TYPE_CHECKING:
    from ._loader import DataLoader as DataLoader  # noqa: F401

# DataLoader is left out, since looking at it imports PyTorch.
__all__ = ["build", "install", "install_pinned", "load_safetensors"]

_BACKEND = "tdma"


def build() -> None:
    """Compile both adapters now, for example for a container image that will have no compiler."""
    _compile.load("cpu")
    _compile.load("pinned")


def install(allocator: Allocator | None = None) -> Allocator:
    """Allocate all new CPU tensors from the pool, permanently. Return the allocator."""
    return _serve("cpu", "tdma_torch_serve_cpu", or_default(allocator))


def install_pinned(allocator: Allocator | None = None) -> Allocator:
    """Allocate all new pinned tensors from the pool, permanently. Return the allocator.

    With a CUDA GPU, the allocator must have been opened with gpu=; by default a new one is opened.
    Without any accelerator, this registers a dummy one named "tdma", which can only pin memory.
    """
    torch = import_module("torch")
    if torch.version.cuda and torch.cuda.is_available():
        return _pin_for_cuda(allocator or Allocator(gpu=torch.cuda.current_device()))
    allocator = or_default(allocator)
    _check_no_accelerator(torch)
    _serve("pinned", "tdma_torch_serve_pinned", allocator)
    if not hasattr(torch, _BACKEND):
        torch.utils.rename_privateuse1_backend(_BACKEND)
        torch._register_device_module(_BACKEND, _DeviceModule(f"torch.{_BACKEND}"))
    return allocator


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
    allocator = install_pinned()
    import_module("torch").empty(0, pin_memory=True)
    return allocator


def _pin_for_cuda(allocator: Allocator) -> Allocator:
    if not or_default(allocator)._cuda:
        raise ValueError("memory that is pinned for a GPU needs tdma.Allocator(gpu=...)")
    return _serve("pinned", "tdma_torch_serve_cuda", allocator)


def _check_no_accelerator(torch: ModuleType) -> None:
    other = torch.accelerator.current_accelerator(check_available=True)
    if other and other.type != _BACKEND:
        raise RuntimeError(f"tdma cannot pin memory for PyTorch's accelerator '{other.type}'")
    slot_is_taken = _compile.load("pinned").tdma_torch_slot_is_taken
    slot_is_taken.restype = ctypes.c_bool
    if slot_is_taken():
        raise RuntimeError("another extension has taken PyTorch's PrivateUse1 backend")


def _serve(adapter: str, function: str, allocator: Allocator) -> Allocator:
    serve = _compile.load(adapter)[function]
    serve.restype = None
    serve(ctypes.c_void_p(allocator._use()))
    return allocator


class _DeviceModule(ModuleType):
    """The functions that PyTorch calls on an accelerator to load data, seed and checkpoint."""

    def is_available(self) -> bool:
        return True

    def device_count(self) -> int:
        return 0

    def current_device(self) -> int:
        return 0

    def manual_seed_all(self, seed: int) -> None:
        """There is no generator to seed."""

    def _is_in_bad_fork(self) -> bool:
        return False
