#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Run the GPU's check on the mock driver, so that the check itself is known to work.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

LD_LIBRARY_PATH=build/mock exec build/selftests/runtimes/cuda_gpu
