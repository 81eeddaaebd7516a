#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# fio writes and verifies files on tdmafs, and does direct I/O to the disk from buffers in one.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/files/mounted.bash
. selftests/files/mounted.bash

# verifies OPTION...: fio succeeds, and has read something back.
verifies() {
	local report
	report=$(fio --verify=crc32c --verify_fatal=1 --verify_state_save=0 --size=24M \
		--rw=randwrite --bsrange=4k-256k "$@") || { echo "$report" && return 1; }
	grep 'READ: ' <<<"$report"
}

# The first 16 MiB of the disk hold a pattern that other tests read.
disk=(--filename="$TDMA_DISK" --offset=64M --direct=1 --iodepth=8)

# fio neither sizes nor removes a file of buffers that it is given, so its data can be seen there.
verifies_from_a_file() {
	truncate -s 4M buffers && verifies --iomem=mmapshared:buffers "$@" &&
		[[ -f buffers ]] && ! cmp -s -n 4M buffers /dev/zero
}

file_test "read and write, at odd offsets" verifies --name=a --bsrange=513-70001 --bs_unaligned
file_test "four files that grow at once" verifies --name=a --rw=write --fallocate=none \
	--create_on_open=1 --numjobs=4
file_test "mmap" verifies --name=a --ioengine=mmap --numjobs=2
file_test "splice" verifies --name=a --ioengine=splice
file_test "io_uring" verifies --name=a --ioengine=io_uring --iodepth=8
file_test "direct I/O to a disk, with buffers in a file" verifies_from_a_file --name=a \
	--ioengine=libaio "${disk[@]}"
file_test "one file's I/O, with buffers in another" verifies_from_a_file --name=a
tap_done
