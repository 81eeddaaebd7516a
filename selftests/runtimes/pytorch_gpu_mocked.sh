#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Run "make test-gpu" with a stand-in for the GPU, so that its checks are known to work.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
TDMA_MOCK_GPU=1 PYTHON=build/runtimes/pytorch/bin/python exec selftests/runtimes/test-gpu
