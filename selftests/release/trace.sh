#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Today's benchmarks read a trace that the release's library recorded.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

[[ ! -f build/release/skip ]] || tap_skip_all "$(<build/release/skip)"
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
export TDMA_BACKEND=host

# 301 buffers, of which 24 MiB are live at the peak. The first is live until the process exits.
# The library is opened by its path, so no other can stand in for it.
record() {
	TDMA_RECORD=$work/recorded.csv python3 - <<-'END'
		from ctypes import CDLL, c_size_t, c_void_p
		tdma = CDLL("build/release/release/build/lib/libtdma.so.0")
		tdma.tdma_open.restype = tdma.tdma_alloc.restype = c_void_p
		allocator = c_void_p(tdma.tdma_open(None))
		def allocate(size): return c_void_p(tdma.tdma_alloc(allocator, c_size_t(size), c_size_t(0)))
		assert allocate(4 << 20)
		for size in 100, 5000, (20 << 20) // 100:
		    buffers = [allocate(size) for _ in range(100)]
		    assert all(buffer and tdma.tdma_free(buffer) == 0 for buffer in buffers)
	END
}

# reports CELLS COMMAND...: its table has a row for the trace that starts with these cells.
reports() {
	local output
	output=$("${@:2}" "$work/recorded.csv") || return
	echo "$output"
	tr -s '| ' ' ' <<<"$output" | grep -qF "recorded.csv $1 "
}

tap_test "the release records a trace" record
tap_test "replay plays all of it" reports '301 24.0' build/bench/bin/replay --verify
tap_test "tightness finds its peak" reports '24.0' build/bench/bin/tightness
tap_done
