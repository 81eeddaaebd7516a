#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What make kselftest-install writes is complete, works from any folder, and reports a failure.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
installed=$work/moved
cp -a build/kselftest "$installed" || exit

# selftests/lib/Makefile says why checkers is left out.
lists_every_program() {
	diff <(find selftests/{kmod,lib} -maxdepth 1 \( -name '*.c' -o -name '*.cpp' \) ! -name checkers.c |
		sed -E 's|selftests/(\w+)/(.*)\..*|\1:\2|' | sort) \
		<("$installed/run_kselftest.sh" --list | sort)
}

needs_no_other_file() {
	ls "$installed"/{kmod,lib}/{config,settings} && ! find "$installed" -type l | grep . &&
		ldd "$installed/lib/open" | grep -F "$installed/lib/libtdma.so.0"
}

# counts TEST SUMMARY: what run-tests makes of that test's run. The exit status of run_kselftest.sh
# is 0 whatever happens.
counts() {
	"$installed/run_kselftest.sh" --test "$1" | python3 -B -c '
import sys
from selftests.testrun import tap
print(tap.summary([tap.parse_program("", sys.stdin.read(), 0)]))' | diff - <(echo "$2")
}

a_failure_counts() {
	TDMA_BACKEND=device TDMA_DEVICE=$work/absent counts lib:pointers '0 passed, 1 failed, 0 skipped'
}

tap_test "every program is listed" lists_every_program
tap_test "nothing outside the folder is needed" needs_no_other_file
tap_test "a passing program passes" counts lib:pointers '1 passed, 0 failed, 0 skipped'
tap_test "a failing program fails" a_failure_counts
tap_done
