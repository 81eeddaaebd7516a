#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The samples on the manual's page about sharing do what it says.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh

page=Documentation/sharing.md
[ -d /run/vm ] || tap_skip_all "this mounts a filesystem, so it needs selftests/vm/run's guest"

# The guest has neither sudo nor the group tdma, and the test runs as root.
as_root() {
	sample "$page" "$1" "$2" | sed 's/^sudo //; s/gid=tdma/gid=root/'
}

program_is_the_file() {
	[ "$(sample "$page" "A whole example" c)" = \
		"$(sed '1,/^ \*\/$/d' userlib/examples/share.c)" ]
}

is_mounted() {
	grep ' /run/tdma tdmafs ' /proc/mounts
}

mounts() {
	as_root Mounting sh | sh -e && is_mounted
}

example_runs() {
	output=$(as_root "A whole example" sh | sh -e) || return
	echo "$output"
	[ "$output" = "4194304 bytes: hello" ] && [ -z "$(ls /run/tdma)" ]
}

fstab_line_mounts() {
	as_root Mounting fstab >/run/fstab && mount --fstab /run/fstab /run/tdma && is_mounted
}

unmounts() {
	umount /run/tdma && rmdir /run/tdma
}

tap_test "the program is the compiled file" program_is_the_file
tap_test "the command mounts" mounts
tap_test "the example runs" example_runs
tap_test "it unmounts" unmounts
tap_test "the line for fstab mounts" fstab_line_mounts
tap_test "that unmounts too" unmounts
rm -f /run/fstab
tap_done
