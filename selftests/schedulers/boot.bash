# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests here, from the top of the tree.
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

# The runner sets this for all that it starts here, but the guest must use its module.
unset TDMA_BACKEND
is_debian_12 || tap_skip_all "the guest's system is made on Debian 12"
unshare --mount --pid --fork true 2>/dev/null || tap_skip_all "making a Debian system needs root"

# boot 'RELEASE PACKAGE...' VM_ARG...: become a guest with that Debian system. Its command prints TAP.
boot() {
	local image
	# shellcheck disable=SC2086 # a list of words
	image=$(scripts/fetch-system $1) || exit
	exec selftests/vm/run --system "$image" --timeout 1750 "${@:2}"
}
