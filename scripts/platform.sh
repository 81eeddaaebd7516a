# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# What the host is, and what it allows. This sets no shell option, so that any test can source it.

is_debian_12() {
	grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release
}

# Root in a container may still lack the right to make namespaces.
can_enter_root() {
	unshare --mount --pid --fork true 2>/dev/null
}
