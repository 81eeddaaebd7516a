#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# tdma under systemd and udev, in an ordinary boot and in one that looks like kdump's.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

need_debian_root
image=$(scripts/fetch-system 12) || exit
report=$(mktemp) || exit
trap 'rm -f "$report"' EXIT
unset TDMA_BACKEND

# boot KIND [OPTION...]
# shellcheck disable=SC2317 # tap_test calls it
boot() {
	kind=$1
	shift
	selftests/vm/run --system "$image" --memory 1G --module size=16M --timeout 800 "$@" -- \
		selftests/install/system-booted "$kind" >"$report"
}

tap_test "an ordinary boot" boot ordinary
pass_on_report "$report"
# A kernel knows that it is kdump's by this parameter. It reads the range, which must not be its own.
# shellcheck disable=SC2016 # the kernel's syntax
tap_test "a kdump boot" boot kdump --append 'memmap=2M$0x20000000 elfcorehdr=0x20000000'
pass_on_report "$report"
tap_done
