# SPDX-License-Identifier: MIT
"""PyTorch's data loader, with workers that collate straight into the pool."""

import copy
from typing import Any

import torch
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

from ._allocator import Allocator, or_default
from ._parcel import Packer
from ._slots import ParentSlots
from .torch import _pinned_allocator


class DataLoader(torch.utils.data.DataLoader):  # type: ignore[misc]
    """Takes the arguments of torch.utils.data.DataLoader, and gives the same batches.

    Its workers collate into shared buffers of the pool, which this process registers once, so that
    pinning copies nothing. pin_memory=True calls install_pinned() if that has not been called.
    """

    def _get_iterator(self) -> Any:
        pinned = _pinned_allocator() if self.pin_memory else None
        if not self.num_workers:
            return super()._get_iterator()
        self.check_worker_number_rationality()
        return _Iterator(self, or_default(pinned), self.__dict__.setdefault("_slots", []))

    def __getstate__(self) -> dict[str, object]:
        """A copy of a loader makes slots of its own."""
        return {name: value for name, value in vars(self).items() if name != "_slots"}


class _Iterator(_MultiProcessingDataLoaderIter):  # type: ignore[misc]
    """Takes the last epoch's slots from spare, and leaves its own there for the next."""

    # For __del__(), if __init__() fails.
    _shutdown = True
    _slots: ParentSlots | None = None

    def __init__(self, loader: DataLoader, allocator: Allocator, spare: list[ParentSlots]) -> None:
        slots = spare.pop() if spare else None
        if slots and slots.suit(allocator, loader.num_workers):
            slots.restart()
        else:
            slots = ParentSlots(allocator, loader.num_workers)
        self._spare = spare
        packing = copy.copy(loader)
        packing.collate_fn = packer = Packer(loader, slots)
        super().__init__(packing)
        packer.inherited.clear()
        self._slots = slots

    def _try_put_index(self) -> None:
        """Before a worker is asked for a batch, let it have the slots that the user has dropped."""
        if self._slots:
            self._slots.reclaim()
        super()._try_put_index()

    def _shutdown_workers(self) -> None:
        try:
            super()._shutdown_workers()
        finally:
            slots, self._slots = self._slots, None
        if slots and all(worker.exitcode == 0 for worker in self._workers):
            self._spare[:] = [slots]
