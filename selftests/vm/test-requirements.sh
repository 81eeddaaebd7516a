#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A build for a kernel that tdma does not support ends with one message that says why.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

has_debian_kernels || tap_skip_all "$NO_DEBIAN_KERNELS"
work=$(mktemp -d /tmp/tdma-requirements.XXXXXX) || exit
trap 'rm -rf "$work"' EXIT
kernel=$(scripts/fetch-kernel 6.1) && cp -r Kbuild kmod uapi "$work/" || exit

# refused MESSAGE LINE...: build with these lines read after the kernel's configuration.
refused() {
	printf '%s\n' "${@:2}" >"$work/change.h"
	! make -s -C "$kernel/build" M="$work" KCPPFLAGS="-include $work/change.h" modules \
		>"$work/log" 2>&1 || return
	cat "$work/log"
	grep -qF "$1" "$work/log" && (($(grep -cE 'error:|^tdma' "$work/log") == 1))
}

tap_test "32 bits" refused 'needs a 64-bit kernel' '#undef CONFIG_64BIT'
tap_test "big-endian" refused 'needs a little-endian' '#define CONFIG_CPU_BIG_ENDIAN 1'
tap_test "another architecture" refused 'x86-64 and arm64 only' '#undef CONFIG_X86_64'
for option in TRANSPARENT_HUGEPAGE DMA_SHARED_BUFFER NET; do
	tap_test "no $option" refused "needs a kernel with CONFIG_$option" "#undef CONFIG_$option"
done
tap_test "too old" refused 'needs Linux 6.1 or later' '#include <linux/mm.h>' \
	'#define vma_find not_yet_there'
tap_done
