# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are run's
# What a guest needs of a kernel, a QEMU and a busybox that may be any distribution's.

# The guest's init and its checks use these.
GUEST_OPTIONS=(BLK_DEV_INITRD CGROUPS CHECKPOINT_RESTORE DEBUG_FS DEVTMPFS MODULE_UNLOAD
	PROC_PAGE_MONITOR TMPFS TRACING)
GUEST_DEVICES=(edu nvme virtio-9p-pci virtio-serial-pci)
WITHOUT_GUEST='or load the module on a spare machine and run make test-host there'

# configured OPTION=VALUE
configured() {
	grep -qx "CONFIG_$1" "$kernel_dir/build/.config"
}

# Print what modprobe would do to load these modules in the guest.
show_modules() {
	modprobe -C /dev/null -d "$kernel_dir" -S "$release" --show-depends -a "$@"
}

# module_files MODULE...: the files to load, in order. modprobe follows each with any options that
# the host's kernel command line has for it, as in nvme_core.io_timeout=30 on cloud machines.
module_files() {
	show_modules "$@" | sed -nE 's/^insmod (.*\.ko(\.[a-z]+)?)( .*)?$/\1/p' | awk '!seen[$0]++'
}

check_kernel() {
	local name missing=()
	for name in "${GUEST_OPTIONS[@]}"; do
		configured "$name=y" || missing+=("CONFIG_$name")
	done
	for name in "${BOOT_MODULES[@]}"; do
		show_modules "$name" &>/dev/null || missing+=("$name")
	done
	((${#missing[@]} == 0)) || die "a guest needs what Linux $release lacks: ${missing[*]}." \
		"Install its package of extra modules, if it has one; or set TDMA_KERNEL to another" \
		"kernel's image; $WITHOUT_GUEST"
	! configured MODULE_SIG_FORCE=y ||
		die "Linux $release loads only signed modules; set TDMA_KERNEL to another kernel's image"

	# The guest tells 9p's buffers from leaks by the addresses of 9p's module.
	for name in NET_9P=m SLUB_DEBUG=y STACKDEPOT=y; do
		((track_kmalloc)) || break
		configured "$name" && continue
		say "not looking for leaks from kmalloc, since Linux $release lacks CONFIG_$name"
		track_kmalloc=0
	done
}

# RHEL keeps its QEMU off the path, and builds it with few devices.
choose_qemu() {
	local name devices missing=()
	PC[0]=$(command -v "${PC[0]}" || echo /usr/libexec/qemu-kvm)
	devices=$("${PC[0]}" -device help) || die "${PC[0]} does not run"
	for name in "${GUEST_DEVICES[@]}"; do
		[[ $devices == *"name \"$name\""* ]] || missing+=("$name")
	done
	((${#missing[@]} == 0)) || die "a guest needs devices that ${PC[0]} lacks: ${missing[*]}." \
		"Put a full qemu-system-x86_64 first in PATH, $WITHOUT_GUEST"
}

# unpack_module FILE: the initramfs's insmod may know no compression.
unpack_module() {
	case $1 in
	*.xz) xz -dc "$1" ;;
	*.zst) zstd -dc "$1" ;;
	*.gz) gzip -dc "$1" ;;
	*) cat "$1" ;;
	esac
}

# copy_libraries PROGRAM ROOT: those that it needs, unless it is static.
copy_libraries() {
	{ ldd "$1" 2>/dev/null || true; } | awk '/\// { print $(NF - 1) }' |
		xargs -r cp -L --parents -t "$2"
}
