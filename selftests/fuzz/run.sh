#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/fuzz/run.sh [SECONDS [TARGET...]]
#
# Build and run libFuzzer's targets, each for SECONDS (default: 10). What they learn is kept in
# build/fuzz/corpus/, and an input that breaks one in build/fuzz/. Given such a file, the target
# repeats the failure.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

seconds=${1:-10}
[ $# = 0 ] || shift
# shellcheck disable=SC2046 # a list of names
[ $# != 0 ] || set -- $(basename -s .c selftests/fuzz/*.c)

# clang 14's sanitizers crash where the kernel randomizes addresses by more than 28 bits.
fixed_addresses='setarch -R'
$fixed_addresses true 2>/dev/null || fixed_addresses=''

fuzz() {
	mkdir -p "build/fuzz/corpus/$1"
	make -s "build/fuzz/$1" || return
	$fixed_addresses "build/fuzz/$1" -max_total_time="$seconds" -max_len=512 -len_control=0 \
		-dict=selftests/fuzz/words.dict -artifact_prefix="build/fuzz/$1-" \
		"build/fuzz/corpus/$1" >"build/fuzz/$1.log" 2>&1 && return
	grep -v '^#[0-9]' "build/fuzz/$1.log"
	return 1
}

for target; do
	tap_test "$target" fuzz "$target"
	grep -s DONE "build/fuzz/$target.log" | sed 's/^#/# runs: /'
done
tap_done
