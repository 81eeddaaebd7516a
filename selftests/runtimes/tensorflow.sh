#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# TensorFlow's allocator, linked into one program and preloaded into another.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba TensorFlow
grep -qw avx2 /proc/cpuinfo || tap_skip_all "this build of TensorFlow needs AVX2"
model=build/runtimes/bin/tensorflow_model
export TF_CPP_MIN_LOG_LEVEL=1

# prints STATUS PATTERN [VARIABLE=VALUE...]: the model's status and output, adapter preloaded.
prints() {
	local output status=0
	output=$(env LD_PRELOAD=build/lib/libtdma-tensorflow.so "${@:3}" "$model" 2>&1) || status=$?
	echo "$output"
	# shellcheck disable=SC2053 # it is a pattern
	[[ $status == "$1" && $output == $2 ]]
}

usual=$("$model" 2>/dev/null)
losses=${usual%%$'\n'*}

tap_test "the allocator's interface" build/runtimes/bin/tensorflow_allocator
tap_test "the model learns without tdma" test "$usual" = "$losses
0 of 2 results in the pool
0 bytes left"
tap_test "the model gives the same losses in the pool, and returns it all" prints 0 "*$losses
2 of 2 results in the pool
0 bytes left"
# Each start takes long in a guest, and these need nothing of the module.
if [[ ${TDMA_BACKEND-} == host ]]; then
	tap_test "running out is TensorFlow's usual error" \
		prints 1 '*tdma: *RESOURCE_EXHAUSTED: OOM*' TDMA_HOST_SIZE=8M
	tap_test "TDMA_SPILL lets it go on" prints 0 "*$losses*" TDMA_HOST_SIZE=8M TDMA_SPILL=1
	tap_test "TDMA_SPILL is checked" prints 1 '*tdma: TDMA_SPILL must be 0 or 1' TDMA_SPILL=yes
	tap_test "bypassing the pool is warned of" \
		prints 0 '*tdma: *do not use the pool*0 of 2*' TF_CPU_ALLOCATOR_USE_BFC=true
	tap_test "a missing pool is named" \
		prints 1 '*tdma: */dev/tdma999*' TDMA_BACKEND=device TDMA_DEVICE=/dev/tdma999
fi
tap_done
