# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Sourced by the tests here, from the top of the tree.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

# Two threads are enough to free across threads, and must not spin on a busy machine.
export OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1

needs_micromamba() {
	command -v micromamba >/dev/null || tap_skip_all "fetching $1 needs micromamba"
}

# python_tests debian|pytorch|pytorch-VERSION MODULE...
python_tests() {
	exec selftests/runtimes/run-python "$1" selftests/runtimes/python/harness.py "${@:2}"
}
