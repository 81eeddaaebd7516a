#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# make bench hands exactly its PARTS to selftests/bench/run, with no default from make install.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

# runs PARTS MAKE_ARG...
runs() {
	MAKEFLAGS='' make -n bench MAKE=true "${@:2}" | grep -Ex "selftests/bench/run ?$1"
}

tap_test "with no parts" runs ''
tap_test "with some" runs 'pairs replay' PARTS='pairs replay'
tap_done
