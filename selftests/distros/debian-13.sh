#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# An ordinary user of a clean Debian 13 runs the demo and a sample of the tests, on that system's
# own kernel, compiler and QEMU. "selftests/distros/in-debian-13 make test" runs them all.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

need_debian_root

# prints PATTERN COMMAND...: it succeeds there, with warnings as errors, and prints such a line.
prints() {
	local output status=0
	output=$(selftests/distros/in-debian-13 env WERROR=1 "${@:2}" 2>&1) || status=$?
	echo "$output"
	((status == 0)) && grep -qE -- "$1" <<<"$output"
}

tap_step "make demo" prints . make demo
tap_test "the guest has the system's kernel" prints '\+deb13-amd64$' selftests/vm/run -- uname -r
tap_test "make test runs guests on it" \
	prints '^ok +machine +host +devices/vfio' make test ONLY=machine
tap_test "the runner catches its planted bugs" \
	prints '^ok .* 0 failed, 0 skipped' make test ONLY=vm/test-runner
tap_test "what needs Debian 12 is skipped" \
	prints 'skipped: .*only Debian 12' make test ONLY=backport
tap_test "other distributions' ways of packing do" prints . selftests/distros/repacked make demo
tap_test "a kernel without RDMA and VFIO skips their tests" \
	prints '^skip +machine +host +devices/rdma' \
	selftests/distros/repacked make test ONLY='machine devices/[rve]*'
tap_done
