#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/runtimes/pip.sh [pytorch]
#
# The package is installed from a git URL, and as a wheel that is built from the sdist. Once the
# source is gone, each runs the manual's Python: with Debian's NumPy, or else with PyTorch.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export MAKEFLAGS='' CFLAGS=-O0

python=/usr/bin/python3
headings=(Python "Shared buffers" NumPy)
if [[ ${1-} == pytorch ]]; then
	needs_micromamba PyTorch
	python=$(scripts/fetch-runtime pytorch)/bin/python
	headings=("Pinned tensors" "All CPU tensors" "The data loader" "Weights that survive a restart")
fi

# A repository of the tree as it is now, committed or not.
make_repository() {
	mkdir "$work/source" &&
		tar -c --exclude=./build --exclude=./.git . | tar -x -C "$work/source" &&
		git -C "$work/source" init -q &&
		git -C "$work/source" add . &&
		git -C "$work/source" -c user.name=test -c user.email=test@localhost \
			-c commit.gpgsign=false commit -qm test
}

pip() {
	"$python" -m pip "$1" --no-index --no-build-isolation "${@:2}"
}

from_git() {
	make_repository && pip install --target "$work/git" "git+file://$work/source"
}

# The two steps of "python -m build".
from_sdist() (
	cd "$work/source" &&
		"$python" -c 'from setuptools import build_meta; build_meta.build_sdist("../dist")' &&
		cd "$work" && rm -rf source && pip wheel --wheel-dir dist dist/tdma-*.tar.gz &&
		pip install --target wheel dist/tdma-*.whl
)

# with SITE ARG...: run Python outside the checkout.
with() (
	cd "$work" && PYTHONPATH=$work/$1 TDMA_CACHE=$work/$1/cache "$python" "${@:2}"
)

# The weights' copy goes to a stand-in for /dev/shm, so that the user's own are left alone.
runs_sample() {
	sample Documentation/runtimes.md "$2" python >"$work/sample.py" &&
		with "$1" -c "import runpy, tdma._copies; tdma._copies._HOST_MOUNT = '.'
runpy.run_path('sample.py', run_name='__main__')"
}

carries_its_files() {
	ls "$work/$1"/tdma/{py.typed,_native.pyi,src/{cpu,pinned}.cpp,src/tdma/{tdma,cuda}.h}
}

tap_test "pip installs from a git URL" from_git
tap_test "a wheel is built from the sdist" from_sdist
tap_test "it works elsewhere, without NumPy" \
	with git -S -c 'import tdma; assert tdma.owns(tdma.Buffer(1))'
tap_test "it uses its own libtdma" \
	with git -c "import tdma; assert '$work/git/tdma/libtdma.so' in open('/proc/self/maps').read()"
tap_test "it has its types and the PyTorch adapters" carries_its_files git
tap_test "so has the wheel" carries_its_files wheel
for site in git wheel; do
	for heading in "${headings[@]}"; do
		tap_test "the manual's '$heading', from the $site" runs_sample "$site" "$heading"
	done
done
tap_done
