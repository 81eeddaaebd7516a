#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The Python package and its NumPy handler, with Debian's Python and NumPy 1.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

python_tests debian test_package test_shared test_numpy test_cuda_mock test_manual
