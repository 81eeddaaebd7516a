#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The demo checks every byte that the devices move, so it is a test as well.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

tap_test "the demo's transfers arrive" build/examples/demo
tap_done
