# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests that run inside a booted system, from the top of the tree.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh

# A copy, since the tree may lie where other users cannot reach it.
install build/selftests/schedulers/allocate /usr/local/bin/

# eventually COMMAND...
eventually() {
	local end=$((SECONDS + 180))
	until "$@"; do
		((SECONDS < end)) || return
		sleep 1
	done
}

# says PATTERN COMMAND...: it succeeds, with such output.
says() {
	local output status=0
	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	((!status)) && grep -qE "$1" <<<"$output"
}

# fails_with PATTERN COMMAND...
fails_with() {
	local output status=0
	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	((status)) && grep -qE "$1" <<<"$output"
}

# used_is MIB: in the first pool.
used_is() {
	(($(</sys/class/tdma/tdma0/used_bytes) == $1 << 20))
}
