# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests here, from the top of the tree: mount tdmafs on $dir until the script exits.
# With TDMA_TEST_FS=tmpfs, the same tests show whether a failure is the program's own.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

[[ -d /run/vm ]] || tap_skip_all "these tests mount filesystems, so they need selftests/vm/run"
set -o pipefail

fs=${TDMA_TEST_FS:-tdmafs}
scratch=$(mktemp -d -p /dev/shm) || exit
dir=$scratch/mount
mkdir "$dir" && mount -t "$fs" none "$dir" || exit
trap 'umount "$dir" && rm -r "$scratch"' EXIT

# equal EXPECTED ACTUAL
equal() {
	[[ $1 == "$2" ]] || { echo "expected '$1', but got '$2'" && false; }
}

file_bytes() {
	echo "$(</sys/class/tdma/tdma0/file_bytes)"
}

# in_empty_mount COMMAND...: run it in $dir, remove what it left, and see the memory come back.
in_empty_mount() {
	local status=0
	(cd "$dir" && "$@") || status=$?
	find "$dir" -mindepth 1 -delete && ((status == 0)) || return
	# A process that a program left behind, or an io_uring, may take a moment to close its files.
	for _ in {1..50}; do
		[[ $(file_bytes) != 0 ]] || return 0
		sleep 0.1
	done
	equal 0 "$(file_bytes)"
}

# file_test NAME COMMAND...
file_test() {
	tap_test "$1" in_empty_mount "${@:2}"
}
