# SPDX-License-Identifier: MIT
"""Choose and install the allocator of PyTorch's pinned tensors."""

import os
import threading
from importlib import import_module
from typing import NamedTuple

from . import _compile, _no_gpu
from ._allocator import Allocator, or_default


class _Installed(NamedTuple):
    allocator: Allocator
    for_cuda: bool
    is_the_callers: bool


_installed: _Installed | None = None
_lock = threading.RLock()


def install(allocator: Allocator | None) -> Allocator:
    global _installed
    _compile.require("pinned")
    with _lock:
        for_cuda = _has_gpu()
        chosen = (_install_for_cuda(allocator) if for_cuda else
                  _no_gpu.install(or_default(allocator)))
        _installed = _Installed(chosen, for_cuda, allocator is not None)
    return chosen


def current_allocator() -> Allocator:
    with _lock:
        allocator = _installed.allocator if _installed else install(None)
    # is_pinned() is false of all memory, even an import, until PyTorch has pinned something.
    import_module("torch").empty(0, device="cpu", pin_memory=True)
    return allocator


def _has_gpu() -> bool:
    """torch.cuda.is_available() would start CUDA, which a forked child could then not use."""
    torch = import_module("torch")
    return bool(torch.version.cuda and torch.cuda.device_count())


def _install_for_cuda(allocator: Allocator | None) -> Allocator:
    allocator = Allocator(gpu="current") if allocator is None else or_default(allocator)
    if not allocator._cuda:
        raise ValueError("memory that is pinned for a GPU needs tdma.Allocator(gpu=...)")
    return _compile.serve("pinned", "tdma_torch_serve_cuda", allocator)


def _replace_inherited_allocator() -> None:
    """An inherited allocator registers nothing. Until it is replaced, PyTorch's own is used."""
    global _installed
    if not _installed or not _installed.for_cuda:
        return
    inherited, _installed = _installed, None
    if not inherited.is_the_callers and not import_module("torch").cuda._is_in_bad_fork():
        _installed = inherited._replace(allocator=_install_for_cuda(None))


def _renew_lock() -> None:
    """The thread that held it does not exist in a forked child."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
os.register_at_fork(after_in_child=_replace_inherited_allocator)
