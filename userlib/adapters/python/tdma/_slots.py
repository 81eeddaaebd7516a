# SPDX-License-Identifier: MIT
"""The shared memory in which a data loader's workers pass their batches to the parent.

A slot is a shared buffer that one worker fills again and again, and that the parent imports, and so
registers, only once. Its last byte says whose turn it is:

    FREE     the worker may fill it
    SENT     it holds a batch. The parent frees it once no tensor or pending copy uses it.
    RETIRED  both sides drop it

Only the worker leaves FREE, and only the parent leaves SENT. Neither ever waits for the other: a
worker that has no free slot makes a new one.
"""

import os
import threading
import weakref
from collections.abc import Iterable
from typing import NamedTuple

from ._allocator import Allocator
from ._buffer import Descriptor, SharedBuffer, descriptor_of, view_of

FREE, SENT, RETIRED = range(3)

# The state's byte lies in this much behind the batch, which SIMD code may read.
_TRAILER = 64
_GRANULE = 2 << 20

Key = bytes


class Slot:
    def __init__(self, key: Key, buffer: SharedBuffer) -> None:
        self.key = key
        self.buffer = buffer
        self.capacity = len(buffer) - _TRAILER
        # The parent counts these, for the next epoch's worker.
        self.batches_unused = 0

    @property
    def state(self) -> int:
        return view_of(self.buffer)[-1]

    @state.setter
    def state(self, state: int) -> None:
        view_of(self.buffer)[-1] = state


class Handover(NamedTuple):
    """The slots that hold one batch, and those of them that the parent has yet to import."""

    sent: list[Key]
    new: dict[Key, Descriptor]


class WorkerSlots:
    """One worker's slots. A slot that goes unused for so many batches is retired."""

    def __init__(self, allocator: Allocator, inherited: Iterable[Slot], patience: int) -> None:
        self._allocator = allocator
        self._patience = patience
        self._batch = 0
        self._last_used = {slot: -slot.batches_unused for slot in inherited}
        self._unknown_to_parent: set[Slot] = set()

    def take(self, size: int) -> Slot:
        """Return a free slot. It is taken for as long as the caller has a view of it."""
        free = self._free()
        fitting = [slot for slot in free if size <= slot.capacity <= 2 * (size + _GRANULE)]
        if fitting:
            slot = min(fitting, key=lambda slot: slot.capacity)
        else:
            # Or batches that keep growing would leave a slot of each size behind.
            self._retire(slot for slot in free if slot.capacity < size <= 2 * slot.capacity)
            slot = self._create(size)
        self._last_used[slot] = self._batch
        return slot

    def hand_over(self, slots: list[Slot]) -> Handover:
        """End a batch, which lies in these slots."""
        new = {slot.key: descriptor_of(slot.buffer)
               for slot in slots if slot in self._unknown_to_parent}
        self._unknown_to_parent.difference_update(slots)
        for slot in slots:
            slot.state = SENT
        self._batch += 1
        self._retire(slot for slot in self._free()
                     if self._batch - self._last_used[slot] > self._patience)
        return Handover([slot.key for slot in slots], new)

    def _free(self) -> list[Slot]:
        self._retire([slot for slot in self._last_used if slot.state == RETIRED])
        # A collate function may keep a tensor for its next batch.
        return [slot for slot in self._last_used if slot.state == FREE and slot.buffer._is_idle()]

    def _create(self, size: int) -> Slot:
        length = -(-(size + _TRAILER) // _GRANULE) * _GRANULE
        try:
            buffer = SharedBuffer(length, allocator=self._allocator)
        except MemoryError:
            self._retire(self._free())
            buffer = SharedBuffer(length, allocator=self._allocator)
        slot = Slot(os.urandom(8), buffer)
        self._unknown_to_parent.add(slot)
        return slot

    def _retire(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            slot.state = RETIRED
            del self._last_used[slot]
            self._unknown_to_parent.discard(slot)
            slot.buffer.close()


class ParentSlots:
    """The parent's imports of all its workers' slots."""

    def __init__(self, allocator: Allocator, workers: int) -> None:
        self.allocator = allocator
        self.by_worker: list[dict[Key, Slot]] = [{} for _ in range(workers)]
        self._lent: set[Slot] = set()
        self._lent_at_fork: set[Slot] = set()
        self._pid = os.getpid()
        # The loader's pinning thread receives, while the user's thread reclaims.
        self._lock = threading.Lock()
        _all_parent_slots.add(self)

    def suit(self, allocator: Allocator, workers: int) -> bool:
        """Whether another epoch can use these slots. They are not a forked child's to use."""
        return (self._pid, self.allocator, len(self.by_worker)) == (os.getpid(), allocator, workers)

    def receive(self, worker: int, handover: Handover) -> dict[Key, memoryview]:
        """Return views of a batch's slots, each of which is lent until its view is gone."""
        with self._lock:
            self._reclaim()
            slots = self.by_worker[worker]
            try:
                self._import(slots, handover.new)
                for key, slot in slots.items():
                    slot.batches_unused = 0 if key in handover.sent else slot.batches_unused + 1
                return {key: view_of(slots[key].buffer) for key in handover.sent}
            finally:
                self._lent.update(slots[key] for key in handover.sent if key in slots)

    def reclaim(self) -> None:
        """Give back to the workers what nothing uses any more."""
        with self._lock:
            self._reclaim()

    def _reclaim(self) -> None:
        for slot in list(self._lent):
            if slot in self._lent_at_fork:
                slot.state = RETIRED
            elif slot.buffer._is_idle():
                slot.state = FREE
            else:
                continue
            self._lent.remove(slot)
        for slots in self.by_worker:
            for key in [key for key, slot in slots.items() if slot.state == RETIRED]:
                self._lent_at_fork.discard(slots.pop(key))

    def restart(self) -> None:
        """Once the workers have exited, free the slots of batches that never arrived."""
        self.reclaim()
        for slots in self.by_worker:
            for slot in set(slots.values()) - self._lent:
                slot.state = FREE

    def _import(self, slots: dict[Key, Slot], new: dict[Key, Descriptor]) -> None:
        failure = None
        for key, descriptor in new.items():
            with open(descriptor.detach(), "r+b", buffering=0) as file:
                try:
                    slots[key] = Slot(key, SharedBuffer.from_fd(file.fileno(),
                                                                allocator=self.allocator))
                except (MemoryError, OSError) as error:
                    failure = error
                    file.seek(-1, os.SEEK_END)
                    file.write(bytes([RETIRED]))
        if failure:
            raise failure

    def _before_fork(self) -> None:
        """The child may read a batch after the parent has dropped it, so never refill those."""
        self._lent_at_fork.update(slot for slot in list(self._lent) if not slot.buffer._is_idle())


_all_parent_slots: "weakref.WeakSet[ParentSlots]" = weakref.WeakSet()


def _before_fork() -> None:
    for slots in list(_all_parent_slots):
        slots._before_fork()


os.register_at_fork(before=_before_fork)
