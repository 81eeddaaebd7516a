#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Weights in a shared copy of a safetensors file.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
python_tests pytorch test_torch_weights
