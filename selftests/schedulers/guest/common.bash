# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests that run inside a booted system, from the top of the tree.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh

[[ -d /run/vm ]] || tap_skip_all "this takes over the machine, so it runs only in a guest"

pool=/sys/class/tdma/tdma0
# A copy, since the tree may lie where other users cannot reach it.
install build/selftests/schedulers/allocate /usr/local/bin/

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + 240))
	until "$@"; do
		((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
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
	((status != 0 && status != 124)) && grep -qE "$1" <<<"$output"
}

# used_is SIZE
used_is() {
	(($(<"$pool/used_bytes") == $(numfmt --from=iec "$1")))
}
