# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# The release that today's code must work with, and upgrade from. It needs scripts/common.sh.

RELEASE=b68e51f

# A shallow clone or a tarball lacks it.
has_release() {
	git -C "$TOP" cat-file -e "$RELEASE^{commit}" 2>/dev/null
}

# unpack_release FOLDER
unpack_release() {
	mkdir -p "$1" && git -C "$TOP" archive "$RELEASE" | tar -x -C "$1"
}
