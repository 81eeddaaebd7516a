#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The ioctl reference's sample does what it says.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

tap_test "raw runs" test "$(build/examples/raw)" = "4194304 bytes, and the last is 0"
tap_done
