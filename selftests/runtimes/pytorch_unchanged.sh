#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Ordinary PyTorch jobs, with and without each adapter.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
python_tests pytorch test_torch_unchanged test_torch_build
