# SPDX-License-Identifier: GPL-2.0-only
"""tdma.torch.DataLoader, beside the stock one."""

import collections
import gc
import mmap
import os
import resource
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tdma
import torch
from support import (MIB, ON_DEVICE, Skip, assert_empty, eventually, exits_normally, raises,
                     run_snippets)
from torch.utils import data

ROW = MIB // 8
Pair = collections.namedtuple("Pair", "left right")


def row(index, length=ROW):
    return torch.full((length,), float(index))


class Samples(data.Dataset):
    def __init__(self, make=row, count=24):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


class Stream(data.IterableDataset):
    """The workers' shares differ in length."""

    def __iter__(self):
        worker = data.get_worker_info().id
        return (row(100 * worker + index) for index in range(5 + 9 * worker))


class Custom:
    def __init__(self, samples):
        self.rows, self.was_pinned = torch.stack(samples), False

    def pin_memory(self):
        self.was_pinned = self.rows.is_pinned()
        return self


def loader(dataset, kind=None, **options):
    options = {"batch_size": 4, "num_workers": 2, "pin_memory": True, "timeout": 600} | options
    return (kind or tdma.torch.DataLoader)(dataset, **options)


def assert_same(ours, stock):
    assert type(ours) is type(stock)
    if isinstance(ours, torch.Tensor):
        assert (ours.dtype, ours.layout, ours.requires_grad) == (stock.dtype, stock.layout,
                                                                 stock.requires_grad)
        assert torch.equal(ours.to_dense(), stock.to_dense())
        assert ours.is_sparse or not ours.numel() or tdma.owns(ours)
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(stock.items()))
    elif isinstance(ours, (list, tuple)):
        assert len(ours) == len(stock)
        for pair in zip(ours, stock):
            assert_same(*pair)
    else:
        assert ours == stock


def compare(dataset, epochs=1, **options):
    tdma.torch.install_pinned()
    results = []
    for kind in tdma.torch.DataLoader, data.DataLoader:
        torch.manual_seed(5)
        batches = loader(dataset, kind, **options)
        results.append([list(batches) for _ in range(epochs)])
    assert results[0][0]
    assert_same(*results)


def nested(index):
    return {"image": row(index) + torch.rand(ROW), "label": index, "name": f"sample {index}",
            "pair": Pair(np.full(ROW * 2, index, np.int16), [index / 2, torch.empty(0)]),
            "half": row(index, 2 * ROW).bfloat16(), "flag": torch.tensor(index % 2 == 0)}


def ragged(index):
    return row(index, 1 + index * 37 % 11 * ROW)


def pad(samples):
    return torch.nn.utils.rnn.pad_sequence(samples, batch_first=True), samples


def shift(samples):
    tokens = data.default_collate(samples)
    return tokens[:, :-1], tokens[:, 1:], tokens[:, 0], tokens.t()


def test_nested_batches_are_the_stock_ones_in_its_order():
    compare(Samples(nested, 14), epochs=2, shuffle=True)


def test_ragged_batches_and_custom_collate_functions():
    for collate_fn in list, pad:
        compare(Samples(ragged, 12), collate_fn=collate_fn)
    compare(Samples(count=12), collate_fn=shift)


def test_an_iterable_dataset():
    compare(Stream(), drop_last=True)
    compare(Stream(), epochs=2, persistent_workers=True)


def test_persistent_workers():
    compare(Samples(nested, 12), epochs=2, shuffle=True, persistent_workers=True)


def test_without_workers_pinning_or_batching():
    compare(Samples(count=8), num_workers=0, timeout=0)
    compare(Samples(count=8), pin_memory=False)
    compare(Samples(nested, 4), batch_size=None)


def test_many_tensors_and_unusual_ones():
    compare(Samples(lambda index: [row(index + column) for column in range(12)], 8))
    compare(Samples(lambda index: [torch.eye(9).to_sparse(), row(index).requires_grad_()], 4),
            batch_size=None, pin_memory=False)


def test_workers_that_are_not_forked():
    if ON_DEVICE:
        raise Skip("each worker would take a guest minutes to import PyTorch")
    for method in "spawn", "forkserver":
        batches = loader(Samples(), multiprocessing_context=method)
        for _ in range(2):
            assert [batch[0, -1].item() for batch in batches] == list(range(0, 24, 4))


def test_a_custom_batch_is_asked_to_pin_itself():
    assert [batch.was_pinned for batch in loader(Samples(count=8), collate_fn=Custom)] == [True] * 2


def file_of(tensor):
    """The inode of the shared mapping that holds it."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, _, _, inode = line.split()[:5]
        start, end = (int(address, 16) for address in span.split("-"))
        if start <= tensor.data_ptr() < end and access == "rw-s":
            return int(inode)
    raise AssertionError("it is in no shared mapping")


def test_a_batch_lies_where_its_worker_stacked_it():
    def collate_fn(samples):
        batch = data.default_collate(samples)
        return batch, file_of(batch)

    batches = loader(Samples(count=16), collate_fn=collate_fn)
    for batch, inode in batches:
        assert file_of(batch) == inode and batch.is_pinned()
        assert batch.data_ptr() % mmap.PAGESIZE == 0
        assert batch.untyped_storage().nbytes() == batch.nbytes


def test_slots_serve_many_batches_and_epochs():
    batches = loader(Samples(count=160))
    epochs = [set(map(file_of, batches)) for _ in range(2)]
    assert len(epochs[0] | epochs[1]) <= 12 and epochs[0] & epochs[1]
    del batches
    assert_empty(tdma.default())


def test_a_kept_batch_is_never_overwritten():
    for persistent in False, True:
        batches = loader(Samples(count=80), shuffle=True, persistent_workers=persistent)
        kept = [(batch[1:].numpy(), batch[1:].clone()) for _ in range(2)
                for number, batch in enumerate(batches) if number % 5 == 0]
        del batches
        assert all(np.array_equal(view, copy) for view, copy in kept)


def test_a_batch_that_a_copy_still_reads_is_not_overwritten():
    batches = iter(loader(Samples(count=160)))
    first = next(batches)
    fence, address, inode = tdma.Fence(first), first.data_ptr(), file_of(first)
    del first
    assert inode not in [file_of(next(batches)) for _ in range(20)] and tdma.owns(address)
    fence.signal()
    assert inode in set(map(file_of, batches))


def test_a_collate_function_may_keep_a_batch():
    def collate_fn(samples):
        kept.append(data.default_collate(samples))
        return kept[-1], [batch[0, 0].item() for batch in kept]

    kept = []
    for _, firsts in loader(Samples(count=48), collate_fn=collate_fn, num_workers=1):
        assert firsts == list(range(0, 4 * len(firsts), 4))


def test_a_collate_function_does_not_see_the_parents_writes():
    def collate_fn(samples):
        kept.append(data.default_collate(samples))
        return kept[-1], kept[0].min().item()

    kept = []
    for batch, least in loader(Samples(count=48), collate_fn=collate_fn, num_workers=1):
        batch.fill_(-1)
        assert least == 0


def test_a_pinned_batchs_tensors_share_no_memory():
    def collate_fn(samples):
        tokens = data.default_collate(samples)
        twice = {"inputs": tokens, "labels": tokens}
        return twice, twice, tokens[:, 1:], tokens[:, :-1]

    for length in 16, ROW:
        for first, second, *shifted in loader(Samples(lambda _: row(0, length), 8),
                                              collate_fn=collate_fn):
            for tensor in *first.values(), *second.values(), *shifted:
                assert tensor.is_pinned() and not tensor.any()
                tensor.fill_(1)


def test_a_collate_function_may_use_threads():
    def collate_fn(samples):
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(4) as threads:
            return list(threads.map(lambda sample: data.default_collate([sample] * 2), samples))

    compare(Samples(count=64), collate_fn=collate_fn)


def test_a_forked_child_keeps_a_batch_that_the_parent_drops():
    batches = iter(loader(Samples(count=80)))
    first = next(batches)
    done, tell = os.pipe()
    child = os.fork()
    if not child:
        os.read(done, 1)
        os._exit(int(first.numpy().max() != 3))
    del first
    collections.deque(batches, 0)
    os.write(tell, b"x")
    assert os.waitpid(child, 0)[1] == 0


def test_a_forked_child_does_not_use_its_parents_slots():
    batches = loader(Samples())
    parents = set(map(file_of, batches))
    child = os.fork()
    if not child:
        os._exit(len(parents & set(map(file_of, batches))))
    assert os.waitpid(child, 0)[1] == 0


def test_two_iterators_and_an_abandoned_one():
    batches = loader(Samples(count=40))
    next(iter(batches))
    for number, pair in enumerate(zip(batches, batches)):
        assert [batch[3, -1] for batch in pair] == [4 * number + 3] * 2
    assert number == 9


def test_keeping_the_labels_keeps_no_slot():
    batches = loader(Samples(lambda index: (row(index), index), 240))
    labels = [label for _, label in batches]
    del batches
    assert torch.cat(labels).tolist() == list(range(240)) and tdma.stats().bytes_in_use < MIB


def test_keeping_every_batch_needs_few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400))
    batches = loader(Samples(count=450), batch_size=2)
    kept = [batch for _ in range(2) for batch in batches]
    assert [batch[1, 0] for batch in kept] == list(range(1, 450, 2)) * 2


def test_a_slice_of_the_dataset_is_sent_without_the_rest():
    table = torch.arange(32.0).unsqueeze(1).repeat(1, 4 * ROW)
    batches = list(loader(data.TensorDataset(table), batch_size=None))
    assert torch.equal(torch.stack([sample for sample, in batches]), table)
    assert tdma.stats().peak_bytes_in_use <= 3 * table.nbytes


class Image(torch.Tensor):
    pass


def test_so_is_a_slice_that_is_of_a_subclass():
    def sample(index):
        image = table[index].as_subclass(Image)
        image.caption = index
        return image

    table = torch.arange(32.0).unsqueeze(1).repeat(1, 4 * ROW)
    for index, image in enumerate(loader(Samples(sample, 4), batch_size=None, pin_memory=False)):
        assert (type(image), image.caption, image[-1]) == (Image, index, index)
        assert image.untyped_storage().nbytes() == image.nbytes


def test_unused_slots_go_even_if_epochs_are_short():
    dataset = Samples(lambda index: row(0, length), 4)
    batches = loader(dataset, batch_size=1, num_workers=1)
    for length in [8 * MIB] + [2 * ROW] * 7:
        collections.deque(batches, 0)
    assert tdma.stats().bytes_in_use < 32 * MIB


def test_memory_follows_batches_that_grow_or_shrink():
    def growing(index):
        return row(index, (index + 1) * MIB // 4)

    peak = max(tdma.stats().bytes_in_use for _ in loader(Samples(growing, 40), batch_size=1))
    assert peak <= 12 * 42 * MIB
    for _ in loader(Samples(lambda index: row(0, 8 * MIB if index < 4 else 2 * ROW), 80),
                    batch_size=1):
        last = tdma.stats().bytes_in_use
    assert last < 32 * MIB


def test_a_workers_error_arrives_in_its_turn():
    batches = iter(loader(Samples(lambda index: row(index, ROW + (index == 5)), 12)))
    assert next(batches)[0, 0] == 0
    with raises(RuntimeError, "equal size"):
        next(batches)
    assert next(batches)[0, 0] == 8


def test_running_out_is_a_memory_error_with_the_reason():
    tdma.torch.install_pinned(tdma.Allocator(limit=MIB))
    with raises(MemoryError, "limit"):
        list(loader(Samples()))


def test_persistent_workers_recover_from_a_full_pool():
    if not ON_DEVICE:
        raise Skip("the host backend's shared buffers never run out")
    batches = loader(Samples(count=160), persistent_workers=True)
    kept = []
    with tdma.SharedBuffer(tdma.pools()[0].free_bytes - 64 * MIB):
        with raises(MemoryError):
            kept.extend(batches)
        assert kept
        kept.clear()
        assert [batch[0, 0].item() for batch in batches] == list(range(0, 160, 4))


def test_a_closed_allocator_is_named():
    sys.unraisablehook = (complaints := []).append
    tdma.torch.install_pinned(tdma.Allocator()).close()
    with raises(ValueError, "closed"):
        iter(loader(Samples()))
    gc.collect()
    assert not complaints


def open_files():
    """Not pipes: PyTorch can leak its queue's, if a worker dies while it writes to that."""
    return sum(not path.is_fifo() for path in Path("/proc/self/fd").iterdir())


def test_a_killed_worker_gives_an_error_and_leaks_nothing():
    def fatal(index):
        if index == 21:
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)
        return row(index)

    list(loader(Samples(count=4)))
    gc.collect()
    files = open_files()
    for pin_memory in False, True:
        batches = loader(Samples(fatal, 80), pin_memory=pin_memory)
        with raises(RuntimeError, "killed|exited unexpectedly"):
            collections.deque(batches, 0)
        assert_empty(tdma.default())
        assert eventually(lambda: open_files() <= files)


def test_the_manual():
    run_snippets("The data loader")


@exits_normally
def test_exit_in_the_middle_of_an_epoch():
    global alive
    batches = iter(loader(Samples(), persistent_workers=True))
    alive = batches, next(batches)
