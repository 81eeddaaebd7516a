# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # job_* come from the host
# Process 1 of the guest: load the module, run the command, check, and report to the host.

# shellcheck source=/dev/null
. /run/vm/job
# shellcheck source=selftests/vm/guest/checks.sh
. /run/vm/checks.sh
# shellcheck source=selftests/vm/guest/ports.sh
. /run/vm/ports.sh

# Only the command gets the host's programs, which differ: its poweroff may need systemd.
/run/vm/busybox mkdir /run/vm/applets
/run/vm/busybox --install -s /run/vm/applets
export PATH=/run/vm/applets TDMA_DISK=/dev/nvme0n1

# The host's /lib/modules is not this kernel's.
set_up_modprobe() {
	mkdir /run/vm/bin
	ln -s "$job_kernel_dir" /run/vm/kernel
	cat >/run/vm/bin/modprobe <<-'END'
		#!/bin/sh
		echo $$ >>/run/vm/modprobe-pids
		exec /sbin/modprobe -C /dev/null -d /run/vm/kernel "$@"
	END
	: >/run/vm/modprobe-pids
	chmod 666 /run/vm/modprobe-pids
	chmod +x /run/vm/bin/modprobe
	echo /run/vm/bin/modprobe >/proc/sys/kernel/modprobe
}

# When the kernel patches code that another processor is running, QEMU 7.2's emulator can keep a
# stale translation, and the guest dies of an "int3". So boot and set up tracing on one processor.
start_processors() {
	local online
	for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
		[ ! -e "$online" ] || echo 1 >"$online" || problem "cannot write $online"
	done
}

load_module() {
	[ "$job_load" = 1 ] || return 0
	# Not busybox's insmod, which tries a second time after a failure.
	# shellcheck disable=SC2086 # a list of parameters
	/sbin/insmod "$TDMA_KO" $TDMA_KO_PARAMS && return
	problem "the module did not load: $(dmesg | grep 'tdma' | tail -n 1)"
	return 1
}

# Kill what the command left behind, but let the two cat processes forward its last output.
stop_processes() {
	local process spared
	jobs -p >/run/vm/jobs
	spared=" 1 $(xargs </run/vm/jobs) "
	for process in /proc/[0-9]*; do
		process=${process#/proc/}
		case $spared in
		*" $process "*) ;;
		*) [ ! -e "/proc/$process/exe" ] || kill -9 "$process" 2>/dev/null ;;
		esac
	done
	wait
}

open_ports
hostname tdma-guest
ip link set lo up
set_up_modprobe
eventually 100 test -b "$TDMA_DISK" || problem "the NVMe disk did not appear"
note_baseline
start_processors

status=125
if ! cd "$job_pwd"; then
	problem "the guest cannot enter $job_pwd"
elif load_module; then
	if [ $# -gt 0 ]; then run_command "$@"; else run_shell; fi
	status=$?
	stop_processes
	check_and_unload
fi
finish "$status"
