# SPDX-License-Identifier: GPL-2.0-only
# Find the allocations made by a module that has since been unloaded. The kernel prints such a
# caller as a bare address. It does the same for the freed init code of modules that are still
# loaded, so allocations made during boot or by modprobe are left out.
#
# Reads grep's excerpts of slab's alloc_traces files, and prints a description of each; or a trace
# of kmalloc events with their stacks, and prints size and address of each.

BEGIN {
	ORPHAN = "^" in_module
	ALLOCATOR = "[kv][mzc]alloc|krealloc|vm_area|kmemdup|kstr|asprintf|bitmap_z?alloc|trace|trigger"
}

function begin_allocation(key, pid, description) {
	current = key
	delete found[key]
	text = description
	if (pid + 0 <= last_boot_pid + 0 || index(" " modprobe_pids " ", " " pid " "))
		current = ""
}

# The caller is the first frame that is not an allocator's.
function frame(name) {
	if (current != "" && name ~ ORPHAN)
		found[current] = text
	if (name !~ ALLOCATOR)
		current = ""
}

function value(name) {
	match($0, name "=[^ ]*")
	return substr($0, RSTART + length(name) + 1, RLENGTH - length(name) - 1)
}

/alloc_traces.* pid=/ {
	split($1, path, "/")
	pid = value("pid")
	sub(/.*-/, "", pid)
	begin_allocation(NR, pid, $2 " in " path[6] " by " $3 ";")
	frame($3)
	next
}

/alloc_traces/ || /^--/ {
	frame($2)
}

/ kmalloc: / {
	match($0, /-[0-9]+ +\[/)
	pid = substr($0, RSTART + 1, RLENGTH - 2) + 0
	begin_allocation(value("ptr"), pid, value("bytes_alloc") " " value("ptr"))
}

/^ => / {
	frame($2)
}

END {
	for (key in found)
		print found[key]
}
