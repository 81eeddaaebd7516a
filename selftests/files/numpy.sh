#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# numpy.memmap on tdmafs, with Debian's NumPy and no part of tdma's Python package.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/files/mounted.bash
. selftests/files/mounted.bash

python() {
	OPENBLAS_NUM_THREADS=1 /usr/bin/python3 -c "import os, numpy as np
values = np.arange(1_000_003, dtype=np.int64)
$1"
}

outlives_its_maker() {
	python '
made = np.memmap("a", np.int64, "w+", shape=values.shape)
assert not made.any()
made[:] = values
made.flush()
np.save("b.npy", values)' && python '
assert np.array_equal(np.memmap("a", np.int64, "r"), values)
assert np.array_equal(np.memmap("a", np.int64, "r", offset=8 * 300_001), values[300_001:])
assert np.array_equal(np.fromfile("a", np.int64), values)
assert np.array_equal(np.load("b.npy", mmap_mode="r"), values)'
}

shares_or_copies() {
	python '
values.tofile("a")
shared, private = np.memmap("a", np.int64, "r+"), np.memmap("a", np.int64, "c")
private[::1000] = -1
if not os.fork():
    np.memmap("a", np.int64, "r+")[:] += 7
    os._exit(0)
assert os.wait()[1] == 0
assert np.array_equal(shared, values + 7)
assert (private[::1000] == -1).all()
os.unlink("a")
assert np.array_equal(shared, values + 7)'
}

file_test "an array outlives its maker" outlives_its_maker
file_test "mode r+ shares, and mode c copies" shares_or_copies
tap_done
