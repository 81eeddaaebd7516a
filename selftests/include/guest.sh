# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# For tests that run on the host, but need a guest's kernel or a Debian system. Source tap.sh first.
# shellcheck source=scripts/platform.sh
. scripts/platform.sh

# Skip the whole test if guests are to boot the host's own kernel, and cannot.
need_guest() {
	[ "$(scripts/default-kernel)" = host ] || return 0
	guest_problem=$(selftests/vm/run --check 2>&1) ||
		tap_skip_all "$(echo "$guest_problem" | tail -n 1)"
}

# Skip the whole test unless a clean Debian system can be made and entered here.
need_debian_root() {
	is_debian_12 || tap_skip_all "the Debian system that this needs is made on Debian 12"
	can_enter_root || tap_skip_all "$NO_DEBIAN_ROOT"
}

# Whether Debian's kernels are to be had: they are fetched on Debian 12, or in a copied cache.
has_debian_kernels() {
	is_debian_12 || scripts/fetch-kernel 6.1 >/dev/null 2>&1
}

NO_DEBIAN_ROOT="making a Debian system needs root"
# shellcheck disable=SC2034 # for the tests
NO_DEBIAN_KERNELS="only Debian 12 can fetch the kernels that this needs"
