#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Runtimes that have no adapter give the same results under tdmactl run, from buffers in the pool.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

needs_micromamba "JAX, ONNX Runtime, pyarrow and llama.cpp"
grep -qw avx2 /proc/cpuinfo || tap_skip_all "these builds need AVX2"
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
export ARROW_DEFAULT_MEMORY_POOL=system

# step RUNTIME [COMMAND...]: a result's checksum, and whether it is in the pool.
step() (
	set -o pipefail
	echo | "${@:2}" build/runtimes/unmodified/bin/python -B selftests/bench/unmodified.py "$1" |
		cut -d ' ' -f 2-
)

# same RUNTIME IN_POOL [VARIABLE=VALUE...]
same() {
	local usual preloaded
	usual=$(step "$1") && preloaded=$(step "$1" env "${@:3}" build/bin/tdmactl run) &&
		echo "$usual, and preloaded $preloaded" && [[ $preloaded == "${usual% 0} $2" ]]
}

# Its result is text. The worker's trace has the plain name, and those of its children a suffix.
llama_has_its_weights_in_the_pool() {
	same llama.cpp 0 TDMA_RECORD="$work/trace" &&
		awk -F , 'FNR > 1 && $4 >= 40 * 2^20 { found = 1 } END { exit !found }' "$work"/trace.*
}

spills() {
	same onnxruntime 0 TDMA_HOST_SIZE=4M 2>"$work/errors" &&
		[[ $(grep -c '^tdma: spilling' "$work/errors") == 1 ]]
}

tap_test JAX same jax 1
tap_test "ONNX Runtime" same onnxruntime 1
tap_test pyarrow same pyarrow 1
tap_test llama.cpp llama_has_its_weights_in_the_pool
# Each start takes long in a guest, and this needs nothing of the module.
[[ ${TDMA_BACKEND-} != host ]] || tap_test "a pool that is too small changes no result" spills
tap_done
