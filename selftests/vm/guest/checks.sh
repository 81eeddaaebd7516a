# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash disable=SC2154 # job_* come from the host
# What the guest checks once the command has ended. Each finding goes to problem().

# How the kernel prints an address in the module area that no loaded module owns.
ORPHAN_CODE='0xffffffff[a-f][0-9a-f]{7}'

count_huge_pages() {
	"$job_top/build/vm/count-huge-pages"
}

note_baseline() {
	huge_pages_before=$(count_huge_pages) || problem "cannot count huge pages"
}

pool_is_whole() {
	[ "$(cat "$1/free_bytes")" = "$(cat "$1/total_bytes")" ] && [ "$(cat "$1/clients")" = 0 ]
}

# A quarantine drains by polling, so it is given some time.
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
	now=$(count_huge_pages)
	[ "$now" -le "$huge_pages_before" ] || echo "$((now - huge_pages_before)) of 2 MiB"
}

leaked_vmalloc() {
	grep -E "^[^ ]+ +[0-9]+ $ORPHAN_CODE .*(vmalloc|vmap|ioremap)" /proc/vmallocinfo
}

# Live objects whose caller is gone. The files are there unless the runner was given --fast.
leaked_kmalloc() {
	grep -sE "^ *[0-9]+ $ORPHAN_CODE " /sys/kernel/debug/slab/kmalloc-*/alloc_traces
}

# nothing_leaked KIND
nothing_leaked() {
	leak=$("leaked_$1" | head -n 5 | xargs)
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
	for kind in pages vmalloc kmalloc; do
		eventually 15 nothing_leaked "$kind" || problem "leaked $kind: $leak"
	done
}

check_taint() {
	local out_of_tree=4096 unsigned=8192 taint
	taint=$(cat /proc/sys/kernel/tainted)
	[ $((taint & ~(out_of_tree | unsigned))) = 0 ] || problem "the kernel is tainted: $taint"
}
