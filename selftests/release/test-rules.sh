#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The release test's own rules: what it leaves out, which library it accepts, and when it skips.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

top=$PWD
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT

# A tree that has the release test and today's library, and no history.
enter_new_tree() {
	cd "$(mktemp -d -p "$work")" && mkdir -p selftests scripts build/lib &&
		cp -r "$top/selftests/release" selftests/ &&
		cp "$top"/scripts/{common,platform}.sh scripts/ &&
		cp "$top/build/lib/libtdma.so.0" build/lib/
}

# The release's programs become an example, and one program with a test that fails.
add_small_release() {
	local tree=build/release/today
	mkdir -p "$tree"/{build/{lib,examples,selftests/lib},selftests/lib} &&
		ln -s "$top/build/release/release" build/release/ &&
		ln -sr build/lib/libtdma.so.0 "$tree/build/lib/" && cd "$tree" &&
		cp "$top/$tree/build/examples/first" build/examples/ &&
		cp -r "$top/$tree"/selftests/{run-programs,testrun} selftests/ &&
		touch selftests/lib/{alloc,device_numa}.c &&
		printf '#!/bin/sh\necho 1..1; echo ok 1 runs\n' >selftests/lib/guide.sh &&
		printf '#!/bin/sh\necho 1..2; echo ok 1 lib.good; echo not ok 2 lib.placed; exit 1\n' \
			>build/selftests/lib/alloc &&
		chmod +x selftests/lib/guide.sh build/selftests/lib/alloc && cd "$OLDPWD" || return
}

# says STATUS TEXT: the test exits with STATUS and prints TEXT.
says() {
	local output status
	output=$(selftests/release/programs.py today none 2>&1)
	status=$?
	echo "$output"
	[[ $status == "$1" && $output == *"$2"* ]]
}

# with_left_out LINE STATUS TEXT
with_left_out() (
	enter_new_tree && add_small_release && echo "$1" >selftests/release/left-out && says "${@:2}"
)

refuses_another_library() (
	enter_new_tree && add_small_release &&
		LD_LIBRARY_PATH=$top/build/release/release/build/lib says 1 "not ok 1 the library is today's"
)

skips_without_history() (
	enter_new_tree && git init -q && selftests/release/build &&
		says 4 '1..0 # SKIP git does not have the release'
)

tap_test "without history, it skips" skips_without_history
if [[ -f build/release/skip ]]; then
	tap_skip "the other rules" "$(<build/release/skip)"
	tap_done
fi
tap_test "a failing test fails" with_left_out '' 1 'not ok 2 lib/alloc'
tap_test "one that is left out is a skip" \
	with_left_out 'lib/alloc lib.placed it expects offset 0' 0 \
	'lib/alloc lib.placed # SKIP left out: it expects offset 0'
tap_test "that excuses no other test of its program" \
	with_left_out 'lib/alloc lib.good it expects offset 0' 1 'not ok 2 lib/alloc'
tap_test "a line needs a reason" with_left_out 'lib/alloc lib.placed' 1 'and a reason'
tap_test "a line must name a test" with_left_out 'lib/alloc lib.none why' 1 'is no test of'
tap_test "a line must name a program" with_left_out 'lib/none lib.placed why' 1 'no program lib/none'
tap_test "another library than the intended one fails" refuses_another_library
tap_done
