# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # the options are set by run
# The guest's hardware and kernel command line.

# shellcheck disable=SC2034 # for run
BOOT_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay nvme)
BARE=(-nodefaults -no-user-config -display none -no-reboot)
PC=(qemu-system-x86_64 -machine q35 "${BARE[@]}")

# Each 16 bytes of the first 16 MiB hold their own offset: 15 decimal digits and a newline.
make_disk() {
	seq -f '%015.0f' 0 16 $((16 * 1024 * 1024 - 1)) >image
	truncate -s 256M image
}

# /dev/kvm can be there and still hang every guest, so see whether a kernel gets as far as
# looking for its root filesystem.
try_kvm() {
	timeout -k 1 8 "${PC[@]}" -accel kvm -cpu host -smp 2 -m 512M -serial file:console.log \
		-kernel "$kernel_dir/image" -append 'console=ttyS0 quiet panic=-1' 2>qemu.log || true
	! grep -qs 'Unable to mount root' console.log || touch works
}

kvm_works() {
	[[ -w /dev/kvm && -e $(cached "kvm-$(</proc/sys/kernel/random/boot_id)" try_kvm)/works ]]
}

# Each start_with_ function begins the array qemu, and sets that board's kernel parameters.
start_with_pc() {
	qemu=("${PC[@]}")
	if kvm_works; then
		# QEMU cannot remap interrupts while all of the interrupt controller is KVM's.
		qemu+=(-accel "kvm${iommu:+,kernel-irqchip=split}" -cpu host)
	else
		qemu+=(-accel 'tcg,thread=multi'
			-cpu "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand$extensions")
	fi
	# QEMU wants the IOMMU before the devices behind it.
	[[ -z $iommu ]] || qemu+=(-device 'intel-iommu,intremap=on,caching-mode=on,aw-bits=48')
	board_parameters="console=ttyS0 no_timer_check tsc=reliable noreplace-smp${iommu:+ intel_iommu=on}"
}

start_with_arm64() {
	qemu=(qemu-system-aarch64 -machine "virt,gic-version=3${iommu:+,iommu=smmuv3}" "${BARE[@]}"
		-accel 'tcg,thread=multi' -cpu neoverse-n1)
	board_parameters=console=ttyAMA0
}

kernel_parameters() {
	# KASLR could put the kernel in the middle of memory, splitting the range that a pool needs.
	local words="$board_parameters loglevel=5 panic=-1 oops=panic nokaslr mitigations=off"
	words+=' cryptomgr.notests printk.devkmsg=on log_buf_len=1M'
	# The guest starts the other processors itself; see start_processors().
	words+=' maxcpus=1'
	((!track_kmalloc)) || words+=' slub_debug=U,kmalloc-*'
	case $iommu in
	on) words+=' iommu.passthrough=0' ;;
	pt) words+=' iommu.passthrough=1' ;;
	esac
	echo "$words$append"
}

add_numa_nodes() {
	local half node first=(0 $((cpus / 2)) "$cpus")
	half=$(($(numfmt --from=iec "$memory") / 2))
	for node in 0 1; do
		qemu+=(-object "memory-backend-ram,id=ram$node,size=$half" -numa
			"node,memdev=ram$node,cpus=${first[node]}-$((first[node + 1] - 1))")
	done
}

# Set the array qemu to the command line. Run it in the folder for the guest's output.
qemu_command() {
	local port board_parameters
	if [[ $foreign == arm64 ]]; then start_with_arm64; else start_with_pc; fi
	qemu+=(-m "$memory" -smp "$cpus,sockets=$cpus"
		-kernel "$kernel_dir/image" -initrd initramfs.cpio -append "$(kernel_parameters)"
		-serial file:console.log)
	((!numa)) || add_numa_nodes
	qemu+=(-device 'edu,dma_mask=0xffffffffffffffff'
		-drive "if=none,id=disk,format=raw,snapshot=on,file=${disk_dir//,/,,}/image"
		-device 'nvme,drive=disk,serial=tdma-scratch'
		-virtfs 'local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap'
		-device virtio-serial-pci)
	[[ -z $system ]] ||
		qemu+=(-drive "if=virtio,format=raw,snapshot=on,cache=unsafe,file=${system//,/,,}")
	for port in stdout stderr verdict kernel.log; do
		qemu+=(-chardev "file,id=$port,path=$port"
			-device "virtserialport,chardev=$port,name=$port")
	done
	((${#command[@]})) ||
		qemu+=(-chardev 'stdio,id=shell,signal=off' -device 'virtconsole,chardev=shell')
}
