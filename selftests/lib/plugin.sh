#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# A plugin that has libtdma.a linked in can be unloaded while a thread that used it still runs.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
export TDMA_BACKEND=host TDMA_HOST_SIZE=64M

tap_test "the plugin builds" "${CC:-cc}" -shared -fPIC -pthread -Iuserlib/include \
	selftests/lib/plugin/plugin.c "${1:-build/lib/libtdma.a}" -o "$work/plugin.so"
tap_test "its loader builds" "${CC:-cc}" -pthread selftests/lib/plugin/loader.c -ldl \
	-o "$work/loader"
tap_test "the thread ends cleanly" "$work/loader" "$work/plugin.so" 1
tap_test "100 loads use up no keys" "$work/loader" "$work/plugin.so" 100
tap_done
