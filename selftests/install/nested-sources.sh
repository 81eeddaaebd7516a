#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Whatever lists source files must find them at any depth. Each test asks one such list for a file
# that was planted three folders down, in a copy of the tree.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
mkdir "$work/build"
cp -r Documentation Kbuild Makefile README.md debian kmod mk packaging scripts selftests setup.py \
	uapi userlib "$work" && cp -r build/lib build/man "$work/build" && cd "$work" || exit
unset DESTDIR LIBDIR PARTS

# plant FOLDER FILE [TEXT]
plant() {
	mkdir -p "$1/a/b" && echo "${3-}" >"$1/a/b/$2"
}

plant kmod deep.c $'module_param(planted, int, 0);\npr_err("planted in the module");'
plant userlib/src deep.c 'pr_err("planted in the library");'
plant userlib/tools deep.c
plant uapi/tdma deep_uapi.h
plant userlib/include/tdma deep.h
plant userlib/adapters/python/native deep.c
plant userlib/adapters/pytorch deep.hpp

# mentions WORDS COMMAND...: COMMAND prints WORDS, whatever its status.
mentions() {
	"${@:2}" 2>&1 | grep -F -- "$1"
}

# installs PART FILE...: each FILE is a pattern for a path under the prefix.
installs() {
	local file
	make -s install -o lib -o man PARTS="$1" DESTDIR="$work/stage" PREFIX=/p || return
	for file in "${@:2}"; do
		compgen -G "$work/stage/p/$file" || return
	done
}

# Stands in for setuptools, to show what setup.py would hand to it.
python_package_lists() {
	python3 -B -c '
import sys, unittest.mock
sys.modules["setuptools"] = sys.modules["setuptools.command.build_ext"] = unittest.mock.Mock()
import setup
print(setup.Extension.call_args, setup.CARRIED)'
}

tap_test "the library" mentions build/obj/lib/a/b/deep.o make -n lib
tap_test "tdmactl" mentions build/obj/tools/a/b/deep.o make -n tools
tap_test "the fuzzers" mentions build/fuzz/obj/userlib/src/a/b/deep.o make -n build/fuzz/heap
tap_test "the library built for coverage" mentions build/coverage/obj/a/b/deep.o \
	make -n build/coverage/fail_calls
for tree in kmod userlib/src; do
	tap_test "the coverage report of $tree" mentions $tree/a/b/deep.c \
		selftests/stress/coverage --list
done
tap_test "DKMS's sources" installs dkms 'src/*/kmod/a/b/deep.c' 'src/*/uapi/tdma/a/b/deep_uapi.h'
tap_test "the installed headers" installs dev include/tdma/a/b/deep{,_uapi}.h
for file in native/a/b/deep.c pytorch/a/b/deep.hpp tdma/a/b/deep.h; do
	tap_test "the Python package's $file" mentions $file python_package_lists
done
for finding in "parameter planted" "planted in the module" "planted in the library"; do
	tap_test "the manual's check: $finding" mentions "$finding" selftests/manual/pages.py
done
tap_done
