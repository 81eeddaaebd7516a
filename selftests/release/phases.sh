#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# lib/phases finds the release's faults, so its bounds are tight enough to find their like.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

[[ ! -f build/release/skip ]] || tap_skip_all "$(<build/release/skip)"
command -v valgrind >/dev/null || tap_skip_all "valgrind is not installed"

# One variant is enough, and the release is slow at it.
log=$(TDMA_BACKEND=host TDMA_SEED=1 LD_LIBRARY_PATH=$PWD/build/release/release/build/lib \
	build/selftests/lib/phases -v plain 2>&1)

finds() {
	echo "$log"
	[[ $log == *"$1"* ]]
}

tap_test "it fails on the release" finds 'not ok 1 phases.plain'
for what in instructions polls bytes; do
	tap_test "it finds too many $what" finds "too many $what"
done
tap_done
