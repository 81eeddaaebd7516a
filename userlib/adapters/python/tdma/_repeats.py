# SPDX-License-Identifier: MIT
"""Pin a batch that lies in pinned memory already.

The stock loader's pinning copies every tensor, so no two in a batch share memory, and programs rely
on that: they mask labels in place that are also the inputs. Here the first tensor over a storage
stays where it is, and any other is copied.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.data._utils.pin_memory import pin_memory


class Unpinned:
    """The loader's pinning thread replaces this with what its pin_memory() returns."""

    def __init__(self, batch: object) -> None:
        self._batch = batch

    def pin_memory(self) -> object:
        with _CopyRepeats():
            return pin_memory(self._batch)


class _CopyRepeats(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[int, torch.UntypedStorage] = {}

    def __torch_function__(self, function: Callable[..., Any], types: object,
                           args: tuple[Any, ...] = (),
                           kwargs: dict[str, Any] | None = None) -> Any:
        result = function(*args, **kwargs or {})
        if (function is not torch.Tensor.pin_memory or result.layout != torch.strided or
                result.is_nested):
            return result
        storage = result.untyped_storage()
        if storage._cdata in self._seen:
            return torch.empty_like(result, pin_memory=True).copy_(result)
        self._seen[storage._cdata] = storage
        return result
