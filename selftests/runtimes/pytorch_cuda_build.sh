#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# PyTorch's CUDA build, without a GPU: on the mock driver, and as a user without one would run it.
# shellcheck disable=SC2317 # tap_test calls the function
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba PyTorch
export CUDA_VISIBLE_DEVICES=

passes() {
	selftests/runtimes/run-python pytorch-cuda selftests/runtimes/python/harness.py "$@"
}

tap_test "the allocator, with its own streams" build/runtimes/bin/pytorch_cuda-on-pytorch-cuda
tap_test "installing for a GPU" passes test_torch_cuda_build
tap_test "pinning without a GPU" passes test_torch_pinned
tap_test "ordinary jobs are unchanged" passes test_torch_unchanged
tap_done
