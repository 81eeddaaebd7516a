#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The pinned allocator for CUDA builds of PyTorch, on a CPU build and a mock driver.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
exec build/runtimes/bin/pytorch_cuda-on-pytorch
