#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The oldest PyTorch that install_pinned() supports.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
python_tests pytorch-2.9 test_torch_cpu test_torch_pinned test_torch_unchanged test_torch_loader
