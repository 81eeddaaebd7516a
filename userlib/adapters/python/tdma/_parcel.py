# SPDX-License-Identifier: MIT
"""How a batch travels from a data loader's worker to the parent.

The worker pickles it as PyTorch would, except that each tensor's storage becomes a place in a slot.
The result is a parcel, which turns back into the batch as the loader's queue unpickles it.
"""

import io
import itertools
import pickle
import threading
import weakref
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import torch
from torch._utils import ExceptionWrapper
from torch.utils.data._utils import collate

from ._address import address_of
from ._allocator import Allocator
from ._buffer import alignment_for, copy_of, view_of
from ._repeats import Unpinned
from ._slots import Handover, Key, ParentSlots, Slot, WorkerSlots

# The parent copies out a smaller storage, so that keeping a batch's labels keeps no slot.
_LARGE = 1 << 20
# Each slot takes descriptors and whole granules. Beyond these numbers, tensors are copied.
_MOST_STACKED = 8
_MOST_LENT = 128

_readers: "weakref.WeakValueDictionary[int, ParentSlots]" = weakref.WeakValueDictionary()
_reader_numbers = itertools.count()
_lent: "weakref.WeakValueDictionary[int, memoryview]" = weakref.WeakValueDictionary()


class _Place(NamedTuple):
    key: Key
    offset: int
    size: int


def _bytes_in(memory: memoryview, offset: int, size: int) -> torch.Tensor:
    return torch.frombuffer(memory, dtype=torch.uint8, count=size, offset=offset)


def _is_dense(value: Any) -> bool:
    """Whether it is a tensor whose storage holds its elements as they are."""
    return (isinstance(value, torch.Tensor) and value.is_cpu and value.layout == torch.strided and
            type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and
            not (value.is_nested or value.is_quantized or value.requires_grad))


class Packer:
    """A worker's collate function: it calls the user's, and returns the batch as a parcel."""

    def __init__(self, loader: torch.utils.data.DataLoader, parent: ParentSlots) -> None:
        self._collate_fn = loader.collate_fn
        self._pin = bool(loader.pin_memory)
        self._reader = next(_reader_numbers)
        _readers[self._reader] = parent
        self._device = parent.allocator.device
        self._patience = 16 + 2 * loader.prefetch_factor
        self._slots: WorkerSlots | None = None
        self.inherited = dict(enumerate(list(slots.values()) for slots in parent.by_worker))

    def __getstate__(self) -> dict[str, object]:
        """Workers start in order. Send each only its own slots, as descriptors are limited."""
        own = {worker: self.inherited.pop(worker) for worker in list(self.inherited)[:1]}
        return vars(self) | {"inherited": own}

    def __call__(self, samples: object) -> object:
        worker = torch.utils.data.get_worker_info().id
        if not self._slots:
            # With no hooks: only the parent has a use for registrations.
            self._slots = WorkerSlots(Allocator(self._device), self.inherited.get(worker, []),
                                      self._patience)
            self.inherited.clear()
        batch = _Batch(self._slots)
        batch.dump(batch.collate(self._collate_fn, samples))
        return _Parcel(self._reader, worker, self._pin, *batch.pack())


class _Batch(ForkingPickler):
    """One batch, while a worker collates and pickles it."""

    def __init__(self, slots: WorkerSlots) -> None:
        self._pickled = io.BytesIO()
        super().__init__(self._pickled, pickle.HIGHEST_PROTOCOL)
        self._slots = slots
        self._thread = threading.get_ident()
        # The view keeps the slot taken, even if the collate function drops its tensor.
        self._stacked: dict[int, tuple[Slot, memoryview]] = {}
        self._storages: dict[int, tuple[int, torch.UntypedStorage]] = {}

    def collate(self, collate_fn: Callable[[Any], object], samples: object) -> object:
        """Call collate_fn, so that default_collate() stacks into slots wherever it is called."""
        functions = collate.default_collate_fn_map
        if functions.get(torch.Tensor) is not collate.collate_tensor_fn:
            return collate_fn(samples)
        functions[torch.Tensor] = self._stack
        try:
            return collate_fn(samples)
        finally:
            functions[torch.Tensor] = collate.collate_tensor_fn

    def _stack(self, tensors: list[torch.Tensor], **options: object) -> torch.Tensor:
        first = tensors[0]
        if (type(first) is not torch.Tensor or not _is_dense(first) or
                threading.get_ident() != self._thread):
            return collate.collate_tensor_fn(tensors, **options)
        shape, size = (len(tensors), *first.shape), len(tensors) * first.nbytes
        if size < _LARGE or len(self._stacked) == _MOST_STACKED:
            return torch.stack(tensors, out=first.new_empty(shape))
        slot = self._slots.take(size)
        view = view_of(slot.buffer)
        self._stacked[address_of(view)] = slot, view
        out = torch.frombuffer(view, dtype=first.dtype, count=size // first.element_size())
        return torch.stack(tensors, out=out.view(shape))

    def reducer_override(self, value: Any) -> Any:
        """A sample may be a slice of the whole dataset, whose storage must not be sent."""
        if _is_dense(value):
            storage = value.untyped_storage()
            if storage.nbytes() > 2 * value.nbytes and storage.data_ptr() not in self._stacked:
                compact = value.clone().as_subclass(type(value))
                vars(compact).update(vars(value))
                return _same, (compact,)
        return NotImplemented

    def persistent_id(self, value: object) -> int | None:
        if not (isinstance(value, torch.UntypedStorage) and value.device.type == "cpu" and
                value.nbytes()):
            return None
        return self._storages.setdefault(value._cdata, (len(self._storages), value))[0]

    def _lies_in_a_slot(self, storage: torch.UntypedStorage) -> bool:
        """One that the collate function has kept does not count: the parent may write to it."""
        return (storage.data_ptr() in self._stacked and
                torch._C._storage_Use_Count(storage._cdata) == 1)

    def pack(self) -> tuple[bytes, list[_Place], Handover]:
        """Return the pickle, the place of each storage that it refers to, and their slots."""
        self.clear_memo()
        storages = [storage for _, storage in self._storages.values()]
        offsets, end = {}, 0
        for storage in storages:
            if not self._lies_in_a_slot(storage):
                offsets[storage._cdata] = end + -end % alignment_for(storage.nbytes())
                end = offsets[storage._cdata] + storage.nbytes()
        rest = self._slots.take(end) if end else None
        places, slots = [], {}
        for storage in storages:
            offset = offsets.get(storage._cdata, 0)
            if rest and storage._cdata in offsets:
                slot = rest
                target = _bytes_in(view_of(slot.buffer), offset, storage.nbytes())
                target.untyped_storage().copy_(storage)
            else:
                slot = self._stacked[storage.data_ptr()][0]
            slots[slot.key] = slot
            places.append(_Place(slot.key, offset, storage.nbytes()))
        return self._pickled.getvalue(), places, self._slots.hand_over(list(slots.values()))


def _same(value: object) -> object:
    return value


class _Parcel:
    def __init__(self, *contents: object) -> None:
        self._contents = contents

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _unpack, self._contents


class _Unpickler(pickle.Unpickler):
    storages: list[torch.UntypedStorage]

    def persistent_load(self, number: int) -> torch.UntypedStorage:
        return self.storages[number]


def _unpack(reader: int, worker: int, pin: bool, pickled: bytes, places: list[_Place],
            handover: Handover) -> object:
    try:
        slots = _readers[reader]
        views = slots.receive(worker, handover)
        unpickler = _Unpickler(io.BytesIO(pickled))
        unpickler.storages = [_storage_at(place, views[place.key], slots) for place in places]
        return Unpinned(unpickler.load()) if pin else unpickler.load()
    except Exception:
        # The loader raises this in the batch's turn. Raising here would end its pinning thread.
        return ExceptionWrapper(where=f"while receiving a batch from DataLoader worker {worker}")


def _storage_at(place: _Place, view: memoryview, slots: ParentSlots) -> torch.UntypedStorage:
    if place.size >= _LARGE and len(_lent) < _MOST_LENT:
        _lent[id(view)] = view
        return _bytes_in(view, place.offset, place.size).untyped_storage()
    copy = copy_of(view[place.offset:place.offset + place.size], slots.allocator)
    return _bytes_in(copy, 0, place.size).untyped_storage()
