#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The interface check passes on the tree and on compatible growth, and fails on each planted break.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh

[[ $(uname -m) == x86_64 ]] || tap_skip_all "the baseline is that of x86"
top=$PWD
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT

# edit FILE SED_SCRIPT, which must change it.
edit() {
	sed -i.old -z "$2" "$1" && ! cmp -s "$1" "$1.old"
}

# The library again, with one file compiled from the edited copy. It is quicker than a whole build.
relink() {
	cc -g -shared -fPIC -D_GNU_SOURCE -Iuserlib/include -Iuserlib/src -Iuapi userlib/src/api/objpool.c \
		-Wl,--whole-archive rest.a -Wl,--no-whole-archive \
		-Wl,-soname,libtdma.so.0,--version-script=userlib/libtdma.map -o libtdma.so
}

# check_after COMMAND: check a copy of the tree, once COMMAND has been run in it.
check_after() (
	cd "$(mktemp -d -p "$work")" && cp -r "$top"/{uapi,userlib,build/lib/libtdma.so.0} . &&
		mv libtdma.so.0 libtdma.so && cp "$top/build/lib/libtdma.a" rest.a &&
		ar d rest.a objpool.o && "$@" &&
		"$top/scripts/check-abi" check "$top/selftests/abi/baseline" libtdma.so \
			"$top/build/lib/libtdma-cuda.so"
)

# finds FINDING COMMAND: the check fails, and names each FINDING of a list with commas.
finds() {
	local output finding findings
	! output=$(check_after "${@:2}" 2>&1) || return
	echo "$output"
	IFS=, read -ra findings <<<"$1"
	for finding in "${findings[@]}"; do
		grep -q "^check-abi: $finding was" <<<"$output" || return
	done
}

ioctl=uapi/tdma/ioctl.h netlink=uapi/tdma/netlink.h api=userlib/include/tdma/tdma.h

grow() {
	edit "$ioctl" 's/\(TDMA_NR_EXPORT,\n[^}]*\)/\1TDMA_NR_NEW,/' &&
		edit "$ioctl" 's/\(struct tdma_ioc_free {[^}]*\)/\1__aligned_u64 more;/' &&
		edit "$ioctl" 's/__u32 pad;/__u32 priority;/' &&
		edit "$netlink" 's/\t__TDMA_A_COUNT/\tTDMA_A_NEW,\n&/' &&
		edit "$api" 's/\(struct tdma_stats {[^}]*\)/\1uint64_t more;/' &&
		edit userlib/libtdma.map 's/$/LIBTDMA_99 { tdma_new; };/' &&
		edit userlib/src/api/objpool.c 's/$/TDMA_API int tdma_new(void) { return 1; }/' && relink
}

renumber() {
	edit "$ioctl" 's/\tTDMA_NR_FREE,/\tTDMA_NR_NEW,\n&/' &&
		edit "$ioctl" 's/TDMA_IOC_ALLOC_TRY = 1 << 1/TDMA_IOC_ALLOC_TRY = 1 << 5/' &&
		edit "$netlink" 's/\tTDMA_CMD_GET_MAP,/\tTDMA_CMD_NEW,\n&/' &&
		edit "$netlink" 's/\t"tdma"/\t"tdma2"/'
}

reshape() {
	edit "$ioctl" 's/\(__u32 out_pool;\)\n\t\(__u32 out_node;\)/\2\1/' &&
		edit "$ioctl" 's/\t__aligned_u64 out_phys;//' &&
		edit "$api" 's/\(struct tdma_hooks {[^}]*\)/\1void *more;/'
}

change_calls() {
	edit userlib/libtdma.map 's/tdma_trim;//' &&
		edit "$api" 's/size_t max_idle)/int max_idle)/' &&
		edit userlib/src/api/objpool.c 's/size_t max_idle)/int max_idle)/' && relink
}

tap_test "the tree keeps its promises" make -s abi-check
tap_test "growth passes" check_after grow
tap_test "new numbers and names fail" finds \
	'constant TDMA_IOC_FREE,constant TDMA_IOC_ALLOC_TRY,constant TDMA_CMD_GET_MAP,constant TDMA_GENL_NAME' \
	renumber
tap_test "new layouts fail" finds \
	'member tdma_ioc_info.out_pool,sizeof tdma_ioc_phys,sizeof tdma_hooks' reshape
tap_test "a break that only 32-bit programs see fails" finds 'member tdma_stats.bytes_total' \
	edit "$api" 's/uint64_t bytes_total;/size_t bytes_total;/'
tap_test "a lost symbol and a new signature fail" finds \
	'symbol tdma_trim@LIBTDMA_0.1,symbol tdma_objpool_open@LIBTDMA_0.1' change_calls
tap_done
