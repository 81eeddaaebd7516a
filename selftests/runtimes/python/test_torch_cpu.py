# SPDX-License-Identifier: GPL-2.0-only
"""tdma as PyTorch's whole CPU allocator, and PyTorch's views of buffers."""

import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import tdma
import torch
from support import MIB, assert_empty, exits_normally, raises, run_snippets
from torch_support import check_forked_workers, profiled_bytes, train


def test_the_same_training_in_the_pool():
    usual_losses, usual_weights = train()
    allocator = tdma.torch.install()
    losses, weights = train()
    assert losses == usual_losses and all(map(torch.equal, weights, usual_weights))
    assert all(tdma.owns(w) and tdma.owns(w.grad) for w in weights)
    assert not any(map(tdma.owns, usual_weights))
    del weights, usual_weights
    assert_empty(allocator)


def test_onednn_frees_what_the_earlier_allocator_gave():
    before = torch.ones(64, 64).to_mkldnn()
    allocator = tdma.torch.install()
    after = before + before
    assert allocator.stats().bytes_in_use >= 64 * 64 * 4
    del before
    assert after.to_dense().sum() == 2 * 64 * 64
    del after
    assert_empty(allocator)


def test_tensors_resize_save_and_cross_threads():
    allocator = tdma.torch.install()
    assert torch.empty(0).data_ptr() == 0
    with ThreadPoolExecutor(2) as threads:
        tensor = threads.submit(torch.arange, 10).result().resize_(MIB)
    file = io.BytesIO()
    torch.save(tensor[:10].clone(), file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert tdma.owns(tensor) and tdma.owns(loaded) and loaded.tolist() == list(range(10))
    del tensor, loaded
    assert_empty(allocator)


def test_the_profiler_sees_memory():
    tdma.torch.install()
    assert profiled_bytes(lambda: torch.empty(1000)) == [4000, -4000]
    assert tdma.stats().allocations


def test_running_out_is_the_usual_error():
    tdma.torch.install(tdma.Allocator(limit=4 * MIB))
    with raises(torch.OutOfMemoryError, "out of memory.*limit"):
        torch.empty(2 * MIB)
    assert issubclass(torch.OutOfMemoryError, RuntimeError) and tdma.owns(torch.ones(3))


def test_spilling_is_counted():
    allocator = tdma.torch.install(tdma.Allocator(limit=4 * MIB, spill=True))
    tensor = torch.ones(2 * MIB)
    assert not tdma.owns(tensor) and tensor.sum() == 2 * MIB
    assert (allocator.stats().spills, allocator.stats().spilled_bytes) == (1, 8 * MIB)
    del tensor
    assert_empty(allocator)


def test_forked_workers_read_what_was_there_at_the_fork():
    def place(tensor):
        assert tdma.owns(tensor)
        return tensor

    allocator = tdma.torch.install()
    check_forked_workers(place)
    assert_empty(allocator)


def test_views_share_a_buffer_and_keep_it():
    buffer = tdma.Buffer(4096)
    views = [torch.from_dlpack(buffer), torch.frombuffer(buffer, dtype=torch.uint8),
             torch.from_dlpack(buffer.__dlpack__())]
    memoryview(buffer)[4095] = 9
    del buffer
    while views:
        assert tdma.owns(views[-1]) and views.pop()[4095] == 9
    assert_empty(tdma.default())


def test_a_missing_or_failing_compiler_is_named():
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TDMA_CACHE=cache, CXX="no-such-c++")
        with raises(RuntimeError, r"no 'no-such-c\+\+'"):
            tdma.torch.install()
        os.environ.update(CXX="false")
        with raises(RuntimeError, "cannot compile"):
            tdma.torch.install()
    assert not tdma.owns(torch.ones(3))


def test_the_manual():
    run_snippets("All CPU tensors")


@exits_normally
def test_exit_with_tensors_alive():
    global kept
    tdma.torch.install(tdma.Allocator())
    kept = [train(), torch.from_dlpack(tdma.Buffer(MIB))]
    if torch.__version__ >= "2.9":
        tdma.torch.install_pinned(tdma.Allocator())
        kept += [train(), torch.ones(MIB).pin_memory()]
