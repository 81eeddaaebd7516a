#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# PyTorch's two allocators, and the handler again with NumPy 2.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
python_tests pytorch test_numpy test_torch_cpu test_torch_pinned
