#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Other people's programs and allocators with the preload library.
# shellcheck disable=SC2016,SC2317 # the inner shells expand; tap_test calls the functions
. selftests/include/tap.sh

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
seq 100000 | rev >"$work/lines"

# same_in_pool COMMAND...: it prints the same, and has buffers in the pool, at either threshold.
same_in_pool() {
	local size
	"$@" <"$work/lines" >"$work/usual" 2>&1 && [[ -s $work/usual ]] || return
	for size in 64K 0; do
		rm -f "$work"/trace*
		TDMA_MIN_SIZE=$size TDMA_RECORD=$work/trace build/bin/tdmactl run "$@" \
			<"$work/lines" >"$work/preloaded" 2>&1 &&
			cmp "$work/usual" "$work/preloaded" && grep -q '^[0-9]' "$work"/trace* || return
	done
}

# in_front_of LIBRARY
in_front_of() {
	export LD_PRELOAD=$1
	grep -q "${1%%.*}" /proc/self/maps && build/selftests/preload/calls &&
		build/selftests/preload/fork && same_in_pool sort -S 8M
}

tap_test "sort, with threads" same_in_pool sort --parallel=2 -S 32M
# Not xz, whose newer releases forbid themselves to open files.
tap_test "a pipeline of zstd" same_in_pool sh -c 'zstd -1 -T2 | zstd -d'
tap_test "bash, with subshells" same_in_pool bash -c 'all=$(cat); (all=; echo); echo "$all" | cksum'
tap_test "Python, with forked workers" same_in_pool /usr/bin/python3 -c '
import multiprocessing, sys, zlib
data = bytearray(sys.stdin.buffer.read())
def spoil(n):
    data[n] = 0
    return zlib.crc32(data * n)
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    print(pool.map(spoil, range(4), 1), zlib.crc32(data))'
for library in libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
	if [[ $(/sbin/ldconfig -p) == *"$library "* ]]; then
		tap_test "in front of $library" in_front_of $library
	else
		tap_skip "in front of $library" "it is not installed"
	fi
done
tap_done
