#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The last program in a debug guest: query lockdep and kmemleak about all that ran before.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

KMEMLEAK=/sys/kernel/debug/kmemleak
GCOV=/sys/kernel/debug/gcov

# What the last program freed may be in quarantine for a moment, which keeps the module in use.
unloads() {
	for _ in $(seq 30); do
		rmmod tdma && return
		sleep 1
	done
	return 1
}

# lockdep turns itself off after a report, or when it runs out of room.
lockdep_is_on() {
	grep 'debug_locks: *1' /proc/lockdep_stats
}

# kmemleak reports an object only if it is five seconds old, and unchanged between two scans.
nothing_leaked() {
	sleep 5
	echo scan >"$KMEMLEAK" && echo scan >"$KMEMLEAK" && ! grep . "$KMEMLEAK"
}

# For selftests/stress/coverage, which finds these lines in the log.
print_counts() {
	mkdir -p "$TDMA_COVERAGE"
	(cd $GCOV && find . -name '*.gcda') | while read -r file; do
		mkdir -p "$TDMA_COVERAGE/${file%/*}"
		cat "$GCOV/$file" >"$TDMA_COVERAGE/$file"
	done
	tar -czf - -C "$TDMA_COVERAGE" . | base64 | sed 's/^/# counts /'
}

[ -e "$KMEMLEAK" ] || tap_skip_all "this kernel has no kmemleak; use --kernel debug"
[ ! -d /sys/module/tdma ] || tap_test "the module unloads" unloads
tap_test "lockdep has watched throughout" lockdep_is_on
tap_test "kmemleak finds nothing" nothing_leaked
[ -z "${TDMA_COVERAGE-}" ] || print_counts
tap_done
