#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module builds for a kernel whose version number is older than its API, as a distribution's
# is after backports. With "long", the whole module is also built for a 6.12 that claims to be 5.14.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

work=$(mktemp -d /tmp/tdma-backport.XXXXXX) || exit
trap 'rm -rf "$work"' EXIT

# patch_header KERNEL HEADER <TEXT: that kernel's header, with TEXT added at its end.
patch_header() {
	local file=$work/$1/include/$2
	mkdir -p "${file%/*}"
	printf '#pragma once\n#include_next <%s>\n%s\n' "$2" "$(cat)" >"$file"
}

# build KERNEL TARGET
build() {
	local kernel
	kernel=$(scripts/fetch-kernel "$1") && cp -r Kbuild kmod uapi "$work/$1/" &&
		make -C "$kernel/build" M="$work/$1" NOSTDINC_FLAGS="-nostdinc -I$work/$1/include" \
			KCFLAGS="-Werror ${3-}" CONFIG_DEBUG_INFO_BTF_MODULES= "$2"
}

# vm_flags_set() came with 6.3.
old_kernel_with_a_new_call() {
	patch_header 6.1 linux/mm.h <<-'END'
		static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
		{
			vma->vm_flags |= flags;
		}
	END
	build 6.1 kmod/abi/window.o && grep TDMA_HAVE_VM_FLAGS_SET "$work/6.1/features.h"
}

new_kernel_with_an_old_number() {
	patch_header 6.12 linux/version.h <<-'END'
		#undef LINUX_VERSION_CODE
		#define LINUX_VERSION_CODE KERNEL_VERSION(5, 14, 0)
	END
	build 6.12 modules '-include linux/version.h' &&
		grep -q "$work/6.12/include/linux/version.h" "$work/6.12/kmod/.main.o.cmd"
}

asks_no_version() {
	! grep -rn 'LINUX_VERSION_\|KERNEL_VERSION' Kbuild kmod
}

tap_test "the module never asks for the kernel's version" asks_no_version
if ! has_debian_kernels; then
	tap_skip "kernels with backports" "$NO_DEBIAN_KERNELS"
	tap_done
fi
tap_test "6.1 with vm_flags_set() backported" old_kernel_with_a_new_call
[[ ${1-} != long ]] || tap_test "6.12 that calls itself 5.14" new_kernel_with_an_old_number
tap_done
