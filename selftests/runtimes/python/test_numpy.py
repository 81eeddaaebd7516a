# SPDX-License-Identifier: GPL-2.0-only
"""NumPy's arrays in the pool, and its views of buffers."""

import ctypes
import gc
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpy.random
import tdma
from support import MIB, assert_empty, exits_normally, raises, run_snippets


def compute():
    """A least-squares fit, with products, sorts, transforms and masks on the way."""
    random = numpy.random.default_rng(1)
    samples = random.standard_normal((400, 24))
    targets = np.sort(np.tanh(samples @ random.standard_normal(24)))
    weights = np.linalg.solve(samples.T @ samples, samples.T @ targets)
    return [weights, np.abs(np.fft.rfft(targets)), np.unique(samples[samples > 1].round(1))]


def test_the_same_numbers_in_the_pool():
    usual = compute()
    with tdma.numpy.handler() as allocator:
        pooled = compute()
    assert all(map(tdma.owns, pooled)) and not any(map(tdma.owns, usual))
    assert all(map(np.array_equal, pooled, usual))
    del pooled
    assert_empty(allocator)


def test_handlers_nest_and_end_with_their_block():
    with tdma.numpy.handler() as outer:
        with raises(KeyError), tdma.numpy.handler(tdma.Allocator()) as inner:
            assert inner.owns(np.ones(3))
            raise KeyError
        assert outer.owns(np.ones(3))
    assert not tdma.owns(np.ones(3))


def test_an_array_keeps_its_allocator():
    with tdma.numpy.handler(tdma.Allocator()):
        array = np.arange(10)
    array.resize(MIB, refcheck=False)
    assert tdma.owns(array) and array.sum() == 45


def test_install_reaches_old_and_new_threads():
    with ThreadPoolExecutor(1) as old_thread:
        assert not tdma.owns(old_thread.submit(np.ones, 3).result())
        allocator = tdma.numpy.install()
        assert tdma.owns(old_thread.submit(np.ones, 3).result())
    with ThreadPoolExecutor(4) as new_threads:
        arrays = list(new_threads.map(lambda n: np.full(n * n, n) * 2, range(1, 200)))
    assert all(tdma.owns(a) and a.sum() == 2 * n ** 3 for n, a in enumerate(arrays, 1))
    del arrays
    assert_empty(allocator)


def test_arrays_from_before_install_resize_and_go():
    arrays = [np.arange(size) for size in (3, 1000, MIB)]
    allocator = tdma.numpy.install()
    arrays[1].resize(5000, refcheck=False)
    assert arrays[1].sum() == 499500 and not any(map(tdma.owns, arrays))
    del arrays
    assert_empty(allocator)


def test_zeros_clears_recycled_memory():
    tdma.numpy.install()
    for size in (1, 1000, 100_000, 3 * MIB):
        np.full(size, 255, np.uint8)
        assert not np.zeros(size, np.uint8).any()


def test_realloc_grows_and_shrinks():
    allocator = tdma.numpy.install()
    array = np.fromiter(iter(range(50_000)), np.int64)
    assert tdma.owns(array) and array.sum() == 50_000 * 49_999 // 2
    array.resize(3, refcheck=False)
    assert tdma.owns(array) and array.tolist() == [0, 1, 2]
    del array
    assert_empty(allocator)


def test_an_odd_array_prints_slices_and_sums():
    def look(array):
        return repr(array), str(array[333:]), array[333:].tolist(), array.sum(), array[1::7].sum()

    usual = (np.arange(1001) % 251).astype(np.uint8)
    viewed = np.frombuffer(tdma.Buffer(1001), np.uint8)
    viewed[:] = usual
    with tdma.numpy.handler():
        pooled = usual.copy()
    assert tdma.owns(pooled[333:]) and tdma.owns(viewed[333:])
    assert look(pooled) == look(viewed) == look(usual)


def test_owns_any_kind_of_array():
    tdma.numpy.install()
    for array in (np.zeros(3, "datetime64[s]"), np.empty((0, 4)), np.array([None]), np.eye(3).T):
        assert tdma.owns(array), repr(array)


def test_there_is_slack_behind_a_whole_granule():
    tdma.numpy.install()
    array = np.ones(2 * MIB, np.uint8)
    tdma.trim()
    assert len(ctypes.string_at(array.ctypes.data + 2 * MIB, 64)) == 64


def test_slack_is_not_paid_behind_each_array():
    tdma.numpy.install()
    arrays = [np.empty(4096, np.uint8) for _ in range(100)]
    assert tdma.stats().bytes_in_use == sum(array.nbytes for array in arrays)


def test_views_share_a_buffer_and_keep_it():
    buffer = tdma.Buffer(4096)
    floats, raw = np.frombuffer(buffer, np.float32), np.from_dlpack(buffer)
    floats[0] = 1
    assert (raw.dtype, raw.shape, bytes(raw[:4])) == (np.uint8, (4096,), floats[:1].tobytes())
    # NumPy 1 knows only the DLPack that cannot say whether memory is writable.
    assert raw.flags.writeable or np.__version__.startswith("1.")
    del buffer, floats
    assert tdma.owns(raw)
    del raw
    assert_empty(tdma.default())


def test_every_kind_of_view_outlives_close():
    for view_of in (lambda b: np.frombuffer(b, np.uint8), np.asarray, np.from_dlpack,
                    lambda b: np.ndarray(MIB, np.uint8, buffer=b)):
        with tdma.Buffer(MIB) as buffer:
            view = view_of(buffer)
        assert tdma.owns(view) and not view.any()
        del view, buffer
        assert_empty(tdma.default())


def test_dlpack_gives_a_copy_on_request():
    class Copying:
        def __dlpack__(self, **request):
            return buffer.__dlpack__(**request | {"copy": True})

    buffer = tdma.Buffer(3)
    memoryview(buffer)[:] = b"abc"
    copy = np.from_dlpack(Copying())
    memoryview(buffer)[:] = b"xyz"
    assert bytes(copy) == b"abc"


def test_an_address_can_be_a_numpy_integer():
    array = np.asarray(tdma.Buffer(8))
    assert tdma.owns(np.uint64(array.ctypes.data)) and not tdma.owns(np.uint64(8))


def test_a_closed_allocator_goes_on_serving_numpy():
    with tdma.Allocator() as allocator:
        tdma.numpy.install(allocator)
    assert tdma.owns(np.ones(MIB))
    with raises(ValueError, "closed"):
        tdma.numpy.install(allocator)


def test_garbage_is_collected_before_a_memory_error():
    def resized():
        array = np.empty(1, np.uint8)
        array.resize(3 * MIB, refcheck=False)
        return array

    tdma.numpy.install(tdma.Allocator(limit=4 * MIB))
    gc.disable()
    for make in (lambda: np.empty(3 * MIB, np.uint8), lambda: np.zeros(3 * MIB, np.uint8),
                 resized) * 2:
        cycle = [make()]
        cycle.append(cycle)
        assert tdma.owns(cycle[0])
        del cycle


def test_all_of_a_reserve_or_a_limit_can_be_used():
    for option in ("reserve", "limit"):
        for count in (1, 2, 32):
            with tdma.numpy.handler(tdma.Allocator(**{option: 64 * MIB})):
                assert all(map(tdma.owns, [np.empty(64 * MIB // count, "B") for _ in range(count)]))


def test_running_out_is_a_memory_error():
    tdma.numpy.install(tdma.Allocator(limit=4 * MIB))
    array = np.arange(10)
    for call in (lambda: np.empty(MIB), lambda: np.zeros(MIB), lambda: np.empty(2 ** 63 - 1, "B"),
                 lambda: array.resize(MIB, refcheck=False)):
        with raises(MemoryError):
            call()
        assert tdma.last_error()
    assert "limit" in tdma.last_error() and array.sum() == 45


def test_spilling_is_counted():
    allocator = tdma.numpy.install(tdma.Allocator(limit=4 * MIB, spill=True))
    arrays = [np.ones(MIB), np.zeros(MIB), np.arange(10.0)]
    assert tdma.owns(arrays[2])
    arrays[2].resize(MIB, refcheck=False)
    assert not any(map(tdma.owns, arrays)) and [a.sum() for a in arrays] == [MIB, 0, 45]
    with raises(MemoryError):
        np.empty(1 << 58)
    assert (allocator.stats().spills, allocator.stats().spilled_bytes) == (3, 24 * MIB)
    del arrays
    assert_empty(allocator)


def test_tracemalloc_still_sees_arrays():
    tdma.numpy.install()
    tracemalloc.start()
    array = np.ones(MIB, np.uint8)
    assert tdma.owns(array) and tracemalloc.get_traced_memory()[0] >= MIB


def test_a_forked_child_has_arrays_of_its_own():
    tdma.numpy.install()
    arrays = [np.full(size, 7) for size in (10, 10_000, MIB)]
    changed, tell = os.pipe()
    child = os.fork()
    if not child:
        os.read(changed, 1)
        arrays[0].resize(100_000, refcheck=False)
        intact = [a.sum() for a in arrays] == [70, 70_000, 7 * MIB]
        arrays[1][:] = 0
        arrays.clear()
        os._exit(not (intact and tdma.owns(np.ones(5))))
    for array in arrays:
        array += 1
    os.write(tell, b"x")
    assert os.waitpid(child, 0)[1] == 0
    assert all((array == 8).all() for array in arrays)


def test_the_manual():
    run_snippets("NumPy")


@exits_normally
def test_exit_with_arrays_alive_and_a_thread_at_work():
    def churn():
        while True:
            np.ones(10_000).sum()
            started.set()

    global kept
    started = threading.Event()
    tdma.numpy.install()
    kept = [np.ones(MIB), np.from_dlpack(tdma.Buffer(MIB))]
    threading.Thread(target=churn, daemon=True).start()
    started.wait()
