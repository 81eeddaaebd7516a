# SPDX-License-Identifier: MIT
"""Tensors over a shared copy of a safetensors file."""

import mmap
import os
import warnings
from importlib import import_module
from typing import Any, NamedTuple

from . import _copies
from ._allocator import Allocator
from ._buffer import SharedBuffer, copy_of, view_of


def _parse(fd: int) -> Any:
    """The package checks that the tensors lie end to end, up to the end of the file."""
    return import_module("safetensors").safe_open(f"/proc/self/fd/{fd}", "pt")


class _Kind(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    size: int


def _kinds(fd: int) -> dict[str, _Kind]:
    """Each tensor's type and shape as PyTorch has them, in the file's order."""
    kinds, known = {}, {}
    with _parse(fd) as file:
        for name in file.offset_keys():
            entry = file.get_slice(name)
            stored_as = entry.get_dtype(), *entry.get_shape()
            if stored_as not in known:
                tensor = file.get_tensor(name)
                known[stored_as] = _Kind(tensor.dtype, tensor.shape, tensor.nbytes)
            kinds[name] = known[stored_as]
    return kinds


def _map(fd: int, private: bool, allocator: Allocator) -> memoryview:
    """What is only copied from needs no registration, which a driver may refuse if read-only."""
    if private:
        return memoryview(mmap.mmap(fd, 0, prot=mmap.PROT_READ))
    with SharedBuffer.from_fd(fd, allocator=allocator) as shared:
        return view_of(shared)


def _tensors(fd: int, private: bool, allocator: Allocator) -> dict[str, Any]:
    torch, kinds, whole = import_module("torch"), _kinds(fd), _map(fd, private, allocator)
    end = len(whole) - sum(kind.size for kind in kinds.values())
    tensors = {}
    for name, kind in kinds.items():
        start, end = end, end + kind.size
        memory = whole[start:end]
        if not kind.size:
            tensors[name] = torch.empty(kind.shape, dtype=kind.dtype, device="cpu")
            continue
        if private or start % kind.dtype.itemsize:
            memory = copy_of(memory, allocator)
        # In place, since a view would make a second tensor.
        tensors[name] = torch.frombuffer(memory, dtype=kind.dtype).resize_(kind.shape)
    return tensors


def load(path: str | os.PathLike[str], folder: str | os.PathLike[str] | None, private: bool,
         allocator: Allocator) -> dict[str, Any]:
    with (_copies.own_folder(allocator.device) if folder is None else
          _copies.given_folder(folder)) as folder_fd:
        fd = _copies.open_copy(path, folder_fd, _parse)
    try:
        # catch_warnings() is not thread-safe.
        warnings.filterwarnings("ignore", "The given buffer is not writable", module=__name__)
        return _tensors(fd, private, allocator)
    finally:
        os.close(fd)
