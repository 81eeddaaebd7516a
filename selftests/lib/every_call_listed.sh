#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# every_call.c makes each call that the library exports.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

calls=$(grep -o 'tdma_[a-z_]*;' userlib/libtdma.map | tr -d ';')
tap_test "the library exports calls" test -n "$calls"
for call in $calls; do
	tap_test "$call" grep -q "$call(" selftests/lib/every_call.c
done
tap_done
