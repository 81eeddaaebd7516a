#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# NumPy's own tests, with the handler installed.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba "NumPy's tests"
# A few of them make arrays of several gigabytes, and barely touch them.
export TDMA_HOST_SIZE=64G
python_tests pytorch test_numpy_suite
