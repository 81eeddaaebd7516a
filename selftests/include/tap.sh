# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# TAP for tests written in shell. End the script with tap_done.

tap_count=0
tap_failed=0

# tap_test NAME COMMAND...: passes if COMMAND does. Its output is shown only if it fails.
tap_test() {
	tap_name=$1
	shift
	tap_count=$((tap_count + 1))
	if tap_output=$("$@" 2>&1); then
		echo "ok $tap_count $tap_name"
	else
		printf '%s\n' "$tap_output" | sed 's/^/# /'
		echo "not ok $tap_count $tap_name"
		tap_failed=$((tap_failed + 1))
	fi
}

# A test that the later ones depend on: stop if it fails.
tap_step() {
	tap_failed_before=$tap_failed
	tap_test "$@"
	[ "$tap_failed" = "$tap_failed_before" ] || tap_done
}

# pass_on_report FILE: report the results of a guest that was booted as this program's own.
pass_on_report() {
	while read -r tap_line; do
		case $tap_line in
		ok*) tap_test "booted: ${tap_line#ok * }" true ;;
		'not ok'*) tap_test "booted: ${tap_line#not ok * }" false ;;
		'#'*) echo "$tap_line" ;;
		esac
	done <<-END
		$(tr -d '\r' <"$1")
	END
}

# tap_skip NAME REASON
tap_skip() {
	tap_count=$((tap_count + 1))
	echo "ok $tap_count $1 # SKIP $2"
}

# tap_skip_all REASON: in place of any test.
tap_skip_all() {
	echo "1..0 # SKIP $1"
	exit 4
}

tap_done() {
	echo "1..$tap_count"
	exit $((tap_failed > 0))
}
