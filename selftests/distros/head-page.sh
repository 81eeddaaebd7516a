#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Linux 6.8 maps a folio with a PMD only when a fault returns its head page, and cannot claim one by
# its address. Debian has no such kernel. So a kprobe gives 6.12 the first rule, and the module is
# built without the call that tells the two kernels apart.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

has_debian_kernels || tap_skip_all "$NO_DEBIAN_KERNELS"
work=$(mktemp -d /tmp/tdma-head-page.XXXXXX) || exit
trap 'rm -rf "$work"' EXIT
kernel=$(scripts/fetch-kernel 6.12) || exit
probe=build/kmod/$(<"$kernel/release")/head_only.ko

build() {
	cp -r Kbuild kmod uapi "$work/" &&
		sed -i 's/defined(TDMA_HAVE_FOLIO_ALLOC_GIGANTIC)/0/' "$work/kmod/compat.h" &&
		make -C "$kernel/build" M="$work" KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= modules &&
		scripts/build-module "$kernel/build" selftests/distros/head-only
}

# with_probe SCRIPT [OPTION...]
with_probe() {
	selftests/vm/run --kernel 6.12 --fast --timeout 1200 "${@:2}" -- sh -c "insmod $probe && $1"
}

# Without this, the other tests would pass even if the probe did nothing.
usual_module_fails() {
	with_probe 'build/selftests/kmod/window -t each_granule_is_one_huge_page' |
		grep '^not ok .*each_granule_is_one_huge_page'
}

run_programs() {
	with_probe "selftests/run-programs 300 $(printf 'build/selftests/%s ' "$@")" \
		--ko "$work/tdma.ko" >"$work/log"
}

# passed PROGRAM
passed() {
	sed -n "\|^@@ begin .*/$1\$|,/^@@ end/p" "$work/log" | tee "$work/part"
	grep -q '^@@ end 0 ' "$work/part" && grep -q '^ok' "$work/part"
}

programs=(kmod/{window,assumptions,lifetime,idle,races,file_map,file_races,scattered,load}
	  kmod/pool_{admin,races})
tap_step "the module builds with the code for 6.8" build
tap_test "without that code, 6.8's rule costs huge mappings" usual_module_fails
tap_test "with it, the kernel does not complain" run_programs "${programs[@]}"
for program in "${programs[@]}"; do
	tap_test "with it, $program passes" passed "$program"
done
tap_done
