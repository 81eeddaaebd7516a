#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example alert rules, as promtool reads and evaluates them.
# shellcheck disable=SC2317 # tap_test calls the functions
. selftests/include/tap.sh

uses_real_series() {
	local name
	grep -oP 'tdma_\Kpool\w+' packaging/alerts.yml | while read -r name; do
		grep "\"$name\"" userlib/tools/metrics.c || return
	done
}

if folder=$(scripts/fetch-tool promtool); then
	tap_test "promtool accepts the rules" "$folder/promtool" check rules packaging/alerts.yml
	tap_test "each fires when it should, and only then" \
		"$folder/promtool" test rules selftests/tools/alerts.yml
else
	tap_skip "promtool accepts and evaluates the rules" "promtool is not installed"
fi
tap_test "they use series that tdmactl prints" uses_real_series
tap_done
