#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# make install and make uninstall, and the manual's ways of building against what they install.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh

top=$PWD
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
export TDMA_BACKEND=host
unset DESTDIR LIBDIR PARTS

# Characters that mean something to the shell, to sed or to pkg-config.
stage="$work/st age"
prefix="/opt/R&D's #1"
libdir=$prefix/lib/multi-arch

staged() {
	make -s "$1" DESTDIR="$stage" PREFIX="$prefix" LIBDIR="$libdir"
}

installs_only_under_the_prefix() (
	umask 077
	staged install && ! find "$stage" ! -type d ! -path "$stage$prefix/*" | grep . &&
		! find "$stage" ! -perm -o=r | grep . && ! grep -rF "$stage" "$stage"
)

has_every_part() {
	cd "$stage$prefix" && bin/tdmactl --help &&
		ls -L include/tdma/{tdma.h,tdma.hpp,ioctl.h,cuda.h} lib/*/libtdma{,-cuda}.so \
			share/man/man{3/tdma_alloc.3,5/tdma.conf.5,8/tdmactl.8} \
			lib/systemd/system/sysinit.target.wants/tdma.service share/tdma/*.example \
			share/bash-completion/completions/tdmactl lib/udev/rules.d/60-tdma.rules \
			lib/{modprobe,modules-load,sysusers}.d/tdma.conf src/tdma-*/dkms.conf &&
		diff -r "$top/kmod" src/tdma-*/kmod
}

runs_a_program_preloaded() {
	"$stage$prefix/bin/tdmactl" run cat /proc/self/maps | grep -F "$stage$libdir/libtdma-preload.so"
}

pkg_config_quotes_the_prefix() {
	local flags
	flags=$(PKG_CONFIG_PATH=$stage$libdir/pkgconfig pkg-config --cflags --libs libtdma) &&
		eval "set -- $flags" && echo "$flags" &&
		[[ $# == 3 && $1 == "-I$prefix/include" && $2 == "-L$libdir" && $3 == -ltdma ]]
}

# project NAME: enter a new folder that holds only the programming guide's first program.
project() {
	mkdir "$work/$1" && cp userlib/examples/first.c "$work/$1" && cd "$work/$1" || return
}

builds_with_pkg_config() {
	export PKG_CONFIG_PATH=$work/plain/lib/pkgconfig LD_LIBRARY_PATH=$work/plain/lib
	make -s install PARTS='lib dev' DESTDIR="$work" PREFIX=/plain && project pkg-config &&
		sed -i "s|^prefix=|&$work|" "$PKG_CONFIG_PATH/libtdma.pc" &&
		sample "$top/Documentation/install.md" "Building a program" sh | sh -e |
		grep '^3145728 bytes'
}

links_statically() {
	local flags
	flags=$(PKG_CONFIG_PATH=$work/plain/lib/pkgconfig pkg-config --static --cflags --libs libtdma)
	# shellcheck disable=SC2086 # a list of flags
	project static && cc -static first.c $flags && ./a.out
}

# The staged tree is not where it was installed for, so this also shows that it can be moved.
builds_with_cmake() {
	project cmake &&
		sample "$top/Documentation/install.md" "Building a program" cmake >CMakeLists.txt &&
		cmake -B build -Dtdma_DIR="$stage$libdir/cmake/tdma" && cmake --build build &&
		build/first
}

# cmake_finds VERSION
cmake_finds() {
	mkdir "$work/find-$1" && cd "$work/find-$1" &&
		echo "project(x NONE)"$'\n'"find_package(tdma $1 REQUIRED)" >CMakeLists.txt &&
		cmake -Wno-dev -B build -DCMAKE_PREFIX_PATH="$work/plain"
}

cmake_compares_versions() {
	(cmake_finds 0.1) && ! cmake_finds 999
}

uninstalls_only_its_own() {
	touch "$stage$libdir/libother.so" && staged uninstall &&
		diff <(find "$stage" -mindepth 1 ! -type d -o -name '*tdma*') - <<<"$stage$libdir/libother.so"
}

# refuses SETTING WORDS
refuses() {
	local output
	! output=$(make -s install DESTDIR="$work/refused" "$1" 2>&1) && grep -F "$2" <<<"$output" &&
		[[ ! -e $work/refused ]]
}

tap_test "installs only under the prefix, readable by all" installs_only_under_the_prefix
tap_test "installs every part" has_every_part
tap_test "tdmactl run finds the preload library" runs_a_program_preloaded
tap_test "pkg-config quotes the prefix" pkg_config_quotes_the_prefix
tap_test "builds with pkg-config" builds_with_pkg_config
tap_test "links statically" links_statically
tap_test "builds with CMake" builds_with_cmake
tap_test "CMake compares versions" cmake_compares_versions
tap_test "uninstalls all of its own, and nothing else" uninstalls_only_its_own
tap_test "refuses a relative prefix" refuses PREFIX=opt "PREFIX='opt' is not an absolute path"
tap_test "refuses an unknown part" refuses 'PARTS=lib docs' "'docs' is not a part"
tap_done
