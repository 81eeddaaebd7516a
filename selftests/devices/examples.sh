#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The device examples move their bytes. With "long", also check that they say why when they cannot.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

# prints PATTERN EXAMPLE ARG...
prints() {
	pattern=$1 example=$2
	shift 2
	output=$("build/examples/$example" "$@") || return
	echo "$output"
	echo "$output" | grep -qx "$pattern"
}

reads_the_disk() {
	build/examples/uring "$TDMA_DISK" >/dev/shm/uring &&
		head -c 2M "$TDMA_DISK" | cmp - /dev/shm/uring && rm /dev/shm/uring
}

# names_missing_pool EXAMPLE ARG...: it fails, and names a pool that does not exist.
names_missing_pool() {
	example=$1
	shift
	! output=$(TDMA_DEVICE=/dev/tdma999 "build/examples/$example" "$@" 2>&1) || return
	echo "$output"
	case $output in "$example: "*/dev/tdma999*) ;; *) return 1 ;; esac
}

[ -d /run/vm ] || tap_skip_all "these tests need the devices of selftests/vm/run's guest"
edu=$(selftests/devices/prepare rdma vfio) || case $? in
4) tap_skip_all "the kernel lacks rdma_rxe, dummy or VFIO" ;;
*) exit 1 ;;
esac

tap_test "vfio runs" prints 'at device address 0x4[0-9a-f]\{7\}: carried by DMA' vfio "$edu"
tap_test "rdma runs" prints 'in a region of 8388608 bytes: carried by RDMA' rdma
tap_test "dmabuf runs" prints 'in a dma-buf of 2097152 bytes: carried by a dma-buf' dmabuf
tap_test "uring runs" reads_the_disk
[ "${1-}" = long ] || tap_done

tap_test "vfio explains a failure" names_missing_pool vfio "$edu"
tap_test "rdma explains a failure" names_missing_pool rdma
tap_test "dmabuf explains a failure" names_missing_pool dmabuf
tap_test "uring explains a failure" names_missing_pool uring "$TDMA_DISK"
tap_done
