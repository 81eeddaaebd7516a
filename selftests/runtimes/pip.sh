#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# pip installs the package from a git URL, and it works once the source is gone.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/runtimes/needs.bash
. selftests/runtimes/needs.bash

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export MAKEFLAGS='' CFLAGS=-O0

# A repository of the tree as it is now, committed or not.
make_repository() {
	mkdir "$work/source" &&
		tar -c --exclude=./build --exclude=./.git . | tar -x -C "$work/source" &&
		git -C "$work/source" init -q &&
		git -C "$work/source" add . &&
		git -C "$work/source" -c user.name=test -c user.email=test@localhost \
			-c commit.gpgsign=false commit -qm test
}

installs() {
	make_repository &&
		/usr/bin/python3 -m pip install --no-index --no-build-isolation \
			--target "$work/site" "git+file://$work/source" &&
		rm -rf "$work/source"
}

# python CODE: with nothing but the package and the standard library.
python() (
	cd / && PYTHONPATH=$work/site /usr/bin/python3 -S -c "import tdma; $1"
)

carries_its_files() {
	ls "$work"/site/tdma/{py.typed,_native.pyi,src/{cpu,pinned}.cpp,src/tdma/{tdma,cuda}.h}
}

tap_test "pip installs from a git URL" installs
tap_test "it works elsewhere, without NumPy" python 'assert tdma.owns(tdma.Buffer(1))'
tap_test "it uses its own libtdma" \
	python "assert '$work/site/tdma/libtdma.so' in open('/proc/self/maps').read()"
tap_test "it has its types and the PyTorch adapters" carries_its_files
tap_done
