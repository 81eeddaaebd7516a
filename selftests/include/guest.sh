# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# For tests that run on this machine but need a guest's kernel. Source tap.sh first.

# Skip the whole test if guests are to boot the host's own kernel, and cannot.
need_guest() {
	[ "$(scripts/default-kernel)" = host ] || return 0
	guest_problem=$(selftests/vm/run --check 2>&1) ||
		tap_skip_all "$(echo "$guest_problem" | tail -n 1)"
}

# Whether Debian's kernels are to be had: they are fetched on Debian 12, or in a copied cache.
has_debian_kernels() {
	grep -qsx VERSION_CODENAME=bookworm /etc/os-release || scripts/fetch-kernel 6.1 >/dev/null 2>&1
}

# shellcheck disable=SC2034 # for the tests
NO_DEBIAN_KERNELS="only Debian 12 can fetch the kernels that this needs"
