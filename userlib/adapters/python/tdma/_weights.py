# SPDX-License-Identifier: MIT
"""Tensors over a shared copy of a safetensors file."""

import mmap
import os
import warnings
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from . import _copies
from ._allocator import Allocator
from ._buffer import Buffer, SharedBuffer, view_of


def _parse(fd: int) -> Any:
    """The package checks that the tensors lie end to end, up to the end of the file."""
    return import_module("safetensors").safe_open(f"/proc/self/fd/{fd}", "pt")


def _examples(fd: int) -> Iterator[tuple[str, Any]]:
    """Each name, in the file's order, and a tensor without data that has its type and shape."""
    examples = {}
    with _parse(fd) as file:
        for name in file.offset_keys():
            entry = file.get_slice(name)
            kind = entry.get_dtype(), *entry.get_shape()
            if kind not in examples:
                examples[kind] = file.get_tensor(name).to("meta")
            yield name, examples[kind]


def _tensor_over(memory: Buffer, offset: int, example: Any) -> Any:
    return import_module("torch").frombuffer(memory, dtype=example.dtype, count=example.numel(),
                                             offset=offset).view(example.shape)


def _tensors(shared: SharedBuffer, private: bool, allocator: Allocator) -> dict[str, Any]:
    examples = dict(_examples(shared.fileno()))
    offset = len(shared) - sum(example.nbytes for example in examples.values())
    tensors = {}
    for name, example in examples.items():
        if not example.nbytes:
            tensors[name] = example.new_empty(example.shape, device="cpu")
        elif private or offset % example.element_size():
            own = Buffer(example.nbytes, zero=False, allocator=allocator,
                         align=mmap.PAGESIZE if example.nbytes >= mmap.PAGESIZE else 64)
            view_of(own)[:] = view_of(shared)[offset:offset + example.nbytes]
            tensors[name] = _tensor_over(own, 0, example)
        else:
            tensors[name] = _tensor_over(shared, offset, example)
        offset += example.nbytes
    return tensors


def load(path: str | os.PathLike[str], folder: str | os.PathLike[str] | None, private: bool,
         allocator: Allocator) -> dict[str, Any]:
    with (_copies.own_folder(allocator.device) if folder is None else
          _copies.given_folder(folder)) as folder_fd:
        fd = _copies.open_copy(path, folder_fd, _parse)
    try:
        shared = SharedBuffer.from_fd(fd, allocator=allocator)
    finally:
        os.close(fd)
    with shared, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given buffer is not writable")
        return _tensors(shared, private, allocator)
