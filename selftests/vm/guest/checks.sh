# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # job_* come from the host
# What the guest checks once the command has ended. Each finding goes to problem().

TRACE=/sys/kernel/tracing/instances/leaks
GRANULE=2097152

# A pattern for the first digits of an address in a module, without KASLR.
case $(uname -rm) in
6.1.*aarch64) IN_MODULE='0xffff80000[0-7]' ;;
*aarch64) IN_MODULE='0xffff[8c]000[0-7]' ;;
*) IN_MODULE='0xffffffff[a-f]' ;;
esac

count_pages() {
	"$job_top/build/vm/count-pages" "$@"
}

# slub_debug tracks allocations of up to two pages. Trace larger ones, except 9p's many buffers.
trace_large_kmallocs() {
	local page size start high filter event="$TRACE/events/kmem/kmalloc"
	read -r _ size _ _ _ start _ <<-END
		$(grep '^9pnet ' /proc/modules)
	END
	page=$(awk '/^KernelPageSize/ { print $2 * 1024; exit }' /proc/self/smaps)
	high=${start%????????}
	filter="bytes_alloc > $((2 * page)) && (call_site < $start ||"
	filter="$filter call_site > $high$(printf %08x $((0x${start#"$high"} + size))))"
	mkdir "$TRACE" && echo nohash-ptr >"$TRACE/trace_options" &&
		echo norecord-cmd >"$TRACE/trace_options" && echo "$filter" >"$event/filter" &&
		echo "stacktrace if $filter" >"$event/trigger" && echo 1 >"$event/enable"
}

note_baseline() {
	last_boot_pid=$(cat /proc/sys/kernel/ns_last_pid)
	granules_before=$(count_pages $GRANULE) || problem "cannot count pages"
	[ "$job_track" = 1 ] || return 0
	[ -e /sys/kernel/debug/slab/kmalloc-128/alloc_traces ] || problem "cannot track kmalloc"
	trace_large_kmallocs || problem "cannot trace kmalloc"
}

pool_is_whole() {
	[ $(($(cat "$1/free_bytes") + $(cat "$1/retired_bytes"))) = "$(cat "$1/total_bytes")" ] &&
		[ "$(cat "$1/clients")" = 0 ]
}

# The module polls quarantined granules, so allow some time for them to become free.
check_pools() {
	local pool
	for pool in /sys/class/tdma/tdma*; do
		[ ! -d "$pool" ] || eventually 80 pool_is_whole "$pool" ||
			problem "${pool##*/} is not whole:" \
				"$(cd "$pool" && grep . -- *_bytes clients | xargs)"
	done
}

# Modules from outside the kernel's tree, newest first: tdma and any test driver.
own_modules() {
	awk '$NF ~ /^\(.*O/ { print $1 }' /proc/modules
}

leaked_pages() {
	local now
	now=$(count_pages $GRANULE)
	[ "$now" -le "$granules_before" ] || echo "$((now - granules_before)) of 2 MiB"
}

made_by_unloaded_code() {
	awk -v last_boot_pid="$last_boot_pid" -v modprobe_pids="$(xargs </run/vm/modprobe-pids)" \
		-v in_module="$IN_MODULE" -f /run/vm/leaks.awk
}

# This also finds a leaked vmalloc, through the kmalloc objects that describe it.
leaked_objects() {
	[ "$job_track" = 1 ] || return 0
	/bin/grep -B 8 " $IN_MODULE" /sys/kernel/debug/slab/kmalloc-*/alloc_traces |
		made_by_unloaded_code
}

leaked_buffers() {
	local size address
	[ "$job_track" = 1 ] || return 0
	made_by_unloaded_code <"$TRACE/trace" | while read -r size address; do
		[ "$(count_pages "$size" "$address")" = 0 ] || echo "$size bytes from kmalloc;"
	done
}

# nothing_leaked KIND
nothing_leaked() {
	leak=$("leaked_$1" | head -n 10 | xargs)
	[ -z "$leak" ]
}

check_and_unload() {
	local module kind
	check_pools
	for module in $(own_modules); do
		if ! eventually 30 rmmod "$module" 2>/dev/null; then
			problem "$module cannot be unloaded"
			return
		fi
	done
	# Some memory is freed only after an RCU grace period.
	for kind in pages objects buffers; do
		eventually 5 nothing_leaked "$kind" || problem "leaked $kind: $leak"
	done
}

check_taint() {
	local out_of_tree=4096 unsigned=8192 taint
	taint=$(cat /proc/sys/kernel/tainted)
	[ $((taint & ~(out_of_tree | unsigned))) = 0 ] || problem "the kernel is tainted: $taint"
}
