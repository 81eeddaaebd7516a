#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Run scale.c in the largest guest that this machine can spare. Zeroing touches all of its pool.
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

spare_gib() {
	spare=$(awk '/^MemAvailable:/ { print int($2 / 1048576) }' /proc/meminfo)
	limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null) || limit=max
	[ "$limit" = max ] || [ $((limit >> 30)) -ge "$spare" ] || spare=$((limit >> 30))
	echo "$spare"
}

spare=${TDMA_SPARE_GIB:-$(spare_gib)}
[ "$spare" -ge 7 ] || tap_skip_all "a 5 GiB pool needs 7 GiB of free memory, and there is $spare"
pool=$((spare >= 18 ? 16 : 5))

# Two gigabytes of the guest's memory lie below a hole, and the kernel takes the top of the rest.
unset TDMA_BACKEND
exec selftests/vm/run --fast --timeout 1700 --memory $((pool + 3))G \
	--module size=${pool}G -- build/selftests/stress/scale
