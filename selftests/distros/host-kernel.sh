#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The runner finds a kernel of the user's own, and says what is wrong with one that cannot serve.
# The kernel and QEMU here are stand-ins, so nothing boots.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/vm/machine.sh
. selftests/vm/machine.sh
# shellcheck source=selftests/vm/host.sh
. selftests/vm/host.sh

[[ $(uname -m) == x86_64 ]] || tap_skip_all "guests need an x86-64 host"
work=$(mktemp -d /tmp/tdma-host-kernel.XXXXXX)
trap 'rm -rf "$work"' EXIT
release=6.8.0-31-stand-in
root="$work/the root"
image=$root/boot/vmlinuz
modules=$root/lib/modules/$release
headers=$root/usr/src/headers
export TDMA_CACHE=$work/cache PATH=$work/bin:$PATH
unset TDMA_KERNEL

# stand_in PROGRAM OUTPUT
stand_in() {
	printf '#!/bin/sh\necho '\''%s'\''\n' "$2" >"$work/bin/$1" && chmod +x "$work/bin/$1"
}

# build_in MODULE...
build_in() {
	printf 'kernel/%s.ko\n' "$@" >"$modules/modules.builtin" &&
		depmod -b "$root" "$release" 2>/dev/null
}

# An unpacked package of a kernel that has its drivers built in. The headers are a link out of it,
# since their path alone may have no spaces.
start_afresh() {
	rm -rf "${work:?}"/*
	mkdir -p "$root"/{boot,usr/src} "$modules" \
		"$work"/{bin,cache/busybox,headers/include/generated}
	ln -s "$work/headers" "$headers"
	echo "include $PWD/Makefile" >"$headers/Makefile"
	{ head -c 514 /dev/zero && printf 'HdrS\0\0\0\0\0\0\0\0\20\0%s (a@b) #1\0' "$release"; } >"$image"
	ln -s /usr/src/headers "$modules/build"
	echo "#define UTS_RELEASE \"$release\"" >"$headers/include/generated/utsrelease.h"
	printf 'CONFIG_%s=y\n' "${GUEST_OPTIONS[@]}" NET_9P >"$headers/.config"
	build_in "${BOOT_MODULES[@]}"
	stand_in qemu-system-x86_64 "$(printf 'name "%s", bus PCI\n' "${GUEST_DEVICES[@]}")"
}

# after STATUS PATTERN COMMAND...: how the runner's check ends, once COMMAND has changed something.
after() {
	local output status=0
	start_afresh && "${@:3}" || return
	output=$(selftests/vm/run --kernel "$image" --check 2>&1) || status=$?
	echo "$output"
	((status == $1)) && grep -qE -- "$2" <<<"$output"
}

# is_found FOLDER
is_found() {
	[[ $(<"$1/release") == "$release" && $1/image -ef $image && $1/build -ef $headers &&
		$1/lib/modules/$release -ef $modules ]]
}

by_path() {
	start_afresh && is_found "$(scripts/fetch-kernel "$image")"
}

by_variable() {
	start_afresh && export TDMA_KERNEL=$image &&
		is_found "$(scripts/fetch-kernel "$(scripts/default-kernel)")"
}

beside_its_modules() {
	start_afresh && mv "$root/lib" "$root/usr/" && modules=$root/usr/lib/modules/$release &&
		mv "$image" "$modules/" && image=$modules/vmlinuz && is_found "$(scripts/fetch-kernel "$image")"
}

# The copy in the cache is the one place for the running kernel's image that a test may write.
only_for_root() {
	local as_user=()
	((EUID != 0)) || as_user=(setpriv --bounding-set '-dac_override,-dac_read_search' --)
	start_afresh && install -m 0 "$image" "$TDMA_CACHE/vmlinuz-$(uname -r)" || return
	{ "${as_user[@]}" scripts/fetch-kernel host 2>&1 || :; } |
		grep 'only root can read.*sudo install -m 644'
}

move_headers_into_root() {
	rm "$headers" && mv "$work/headers" "$headers"
}

make_takes_the_path() {
	start_afresh && rm "$headers" &&
		{ MAKEFLAGS='' make kmod KERNEL="$image" 2>&1 || :; } |
		grep "Linux $release has no headers"
}

make_test_refuses_a_name() {
	{ MAKEFLAGS='' make -n test KERNEL=vmlinuz 2>&1 || :; } | grep "KERNEL=vmlinuz is neither"
}

unpacks_modules() {
	local packer
	start_afresh
	for packer in xz:.xz zstd:.zst gzip:.gz cat:; do
		echo module | "${packer%:*}" >"$work/a.ko${packer#*:}" &&
			[[ $(unpack_module "$work/a.ko${packer#*:}") == module ]] || return
	done
}

lists_files_without_options() {
	local kernel_dir=$root
	start_afresh && stand_in modprobe "$(printf '%s\n' 'builtin virtio' 'insmod /a b/9p.ko ' \
		'insmod /nvme-core.ko.zst io_timeout=30 ' 'insmod /a b/9p.ko ')" &&
		diff <(module_files 9p nvme) <(printf '%s\n' '/a b/9p.ko' /nvme-core.ko.zst)
}

harness_from_tarball() {
	local top=$work/linux-6.12.5 tools
	start_afresh && mkdir -p "$top"/{scripts,tools/testing/selftests/kselftest} &&
		touch "$top"/scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt} \
			"$top"/tools/testing/selftests/{kselftest{,_harness}.h,lib.mk,run_kselftest.sh} \
			"$top"/tools/testing/selftests/kselftest/{prefix.pl,runner.sh} &&
		tar -C "$work" -cJf "$work/linux.tar.xz" "${top##*/}" &&
		tools=$(TDMA_LINUX_SOURCE=$work/linux.tar.xz scripts/fetch-tool kernel-tools) &&
		ls "$tools"/{kselftest_harness.h,kselftest/runner.sh}
}

tap_test "kselftest's harness can come from a tarball" harness_from_tarball
tap_test "an unpacked kernel is found by its path" by_path
tap_test "TDMA_KERNEL makes it the default" by_variable
tap_test "make takes such a path, spaces and all" make_takes_the_path
tap_test "make test refuses a KERNEL that it would ignore" make_test_refuses_a_name
tap_test "the image may lie beside its modules" beside_its_modules
tap_test "modules may be compressed in any way" unpacks_modules
tap_test "the host's options for a module are no part of its path" lists_files_without_options
tap_test "built-in drivers do, but leaks are then not tracked" after 0 'not looking for leaks' true
tap_test "an image for root only" only_for_root
tap_test "no image" after 125 'there is no kernel image' rm "$image"
tap_test "a file that is no kernel" after 125 'not an x86 kernel image' cp README.md "$image"
tap_test "an image that is cut short" after 125 'names no release' truncate -s 528 "$image"
tap_test "no modules" after 125 "no /lib/modules/$release" rm -r "$modules"
tap_test "no index of the modules" after 125 'run: depmod' rm "$modules/modules.dep.bin"
tap_test "no headers" after 125 'has no headers.*kernel-devel' rm -r "$headers"
tap_test "another release's headers" after 125 'has no headers' \
	sed -i s/31/32/ "$headers/include/generated/utsrelease.h"
tap_test "headers under a path with spaces" after 125 'without spaces' move_headers_into_root
tap_test "Debian's headers, unpacked but not installed" after 125 'includes /absent/Makefile' \
	sed -i 's, .*, /absent/Makefile,' "$headers/Makefile"
tap_test "no 9p, as on RHEL" after 125 'lacks: 9pnet_virtio 9p\. .*test-host' \
	build_in virtio_pci virtio_console overlay nvme
tap_test "a missing option" after 125 'lacks: CONFIG_DEBUG_FS\.' \
	sed -i /DEBUG_FS/d "$headers/.config"
tap_test "signed modules only" after 125 'only signed modules' \
	sed -i '1i CONFIG_MODULE_SIG_FORCE=y' "$headers/.config"
tap_test "a QEMU with few devices, as RHEL's" after 125 'lacks: edu nvme virtio-9p-pci\.' \
	stand_in qemu-system-x86_64 'name "virtio-serial-pci", bus PCI'
tap_done
