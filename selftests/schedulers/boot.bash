# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests here, from the top of the tree.
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

# The runner sets this for all that it starts here, but the guest must use its module.
unset TDMA_BACKEND
need_debian_root

# boot 'RELEASE PACKAGE...' VM_ARG...: become a guest with that Debian system. Its command prints TAP.
boot() {
	local image
	# shellcheck disable=SC2086 # a list of words
	image=$(scripts/fetch-system $1) || exit
	exec selftests/vm/run --system "$image" --timeout 1750 "${@:2}"
}
