#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The programming guide's samples are the programs in userlib/examples, and do what it says.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

guide=Documentation/programming.md

# Each sample follows a link to its file, and leaves out the comments at the file's head.
samples_in_guide() {
	awk '/^```/ { inside = /^```c(pp)?$/; if (inside) print "----"; next } inside' "$guide"
}

samples_in_files() {
	sed -n 's|.*(\.\./\(userlib/examples/[a-z_-]*\.cp*\)):$|\1|p' "$guide" | while read -r file; do
		echo ----
		sed '1,/^ \*\/$/d' "$file"
	done
}

samples_are_the_files() {
	[ -n "$(samples_in_guide)" ] && [ "$(samples_in_guide)" = "$(samples_in_files)" ]
}

# prints EXAMPLE PATTERN: the output matches, with a semicolon in place of each newline.
prints() {
	output=$("build/examples/$1") || return
	echo "$output"
	echo "$output" | tr '\n' ';' | grep -qx "$2"
}

explains_a_failure() {
	! output=$(TDMA_BACKEND=device TDMA_DEVICE=/dev/tdma999 "build/examples/$1" 2>&1) &&
		echo "$output" | grep "^$1: .*/dev/tdma999"
}

tap_test "the samples are the compiled files" samples_are_the_files
tap_test "first runs" prints first '3145728 bytes at 0x[0-9a-f]*000;'
tap_test "fence runs" prints fence 'in flight: 1048576 bytes held;finished: 0 bytes held;'
tap_test "containers runs" prints containers '1024;'
for example in first fence containers; do
	tap_test "$example explains a failure" explains_a_failure "$example"
done
tap_done
