#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The interface check passes on the tree and on compatible growth, and fails on each planted break.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

is_debian_12 || tap_skip_all "the baseline is spelled as Debian 12's clang and libabigail spell it"
need_guest
[[ $(uname -m) == x86_64 ]] || tap_skip_all "the baseline is that of x86"
top=$PWD
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
# Where a copy of tdmactl looks for the preload library.
ln -s "$top/build/lib" "$work/lib"

# edit FILE SED_SCRIPT, which must change it.
edit() {
	sed -i.old -z "$2" "$1" && ! cmp -s "$1" "$1.old" && return
	echo "'$2' changes nothing in $1"
	return 1
}

# relink SOURCE: the library again, with that file compiled from the edited copy. It is quicker than
# a whole build.
relink() {
	local objects unit=${1#userlib/src/}
	mapfile -t objects < <(cd userlib/src && find . -name '*.c' ! -path "./$unit" |
		sed 's/c$/o/')
	cc -g -shared -fPIC -D_GNU_SOURCE -Iuserlib/include -Iuserlib/src -Iuapi "$1" \
		"${objects[@]/#/$top/build/obj/lib/}" \
		-Wl,-soname,libtdma.so.0,--version-script=userlib/libtdma.map -o libtdma.so
}

# rename_in BINARY OLD NEW: change a string to another of the same length.
rename_in() {
	LC_ALL=C edit "$1" "s/$2/$3/g"
}

# check_after COMMAND: check $part of a copy of the tree, once COMMAND has been run in it.
check_after() (
	cd "$(mktemp -d -p "$work")" &&
		cp -rL "$top"/{uapi,userlib,build/lib/libtdma.so,build/bin/tdmactl} . &&
		cp "$top"/{selftests/abi/baseline,"$module"} . && "$@" &&
		"$top/scripts/check-abi" check baseline libtdma.so "$top/build/lib/libtdma-cuda.so" \
			--part "$part" --tdmactl ./tdmactl --ko tdma.ko
)

# finds FINDINGS COMMAND: the check fails, and names each line of FINDINGS.
finds() {
	local output finding
	! output=$(check_after "${@:2}" 2>&1) || return
	echo "$output"
	while read -r finding; do
		grep -qF "check-abi: $finding was" <<<"$output" || { echo "missed: $finding" && return 1; }
	done <<<"$1"
}

# adds COUNT COMMAND: the check passes, and counts that many entries as new or grown.
adds() {
	local before after
	before=$(check_after true | sed -n 's/.*record \([0-9]*\) more/\1/p')
	after=$(check_after "${@:2}") || { echo "$after" && return 1; }
	echo "$after"
	[[ $after == *"record $((${before:-0} + $1)) more" ]]
}

ioctl=uapi/tdma/ioctl.h netlink=uapi/tdma/netlink.h api=userlib/include/tdma/tdma.h
cxx=userlib/include/tdma/tdma.hpp adapters=userlib/adapters/include/tdma
package=userlib/adapters/python/tdma
objpool=$(grep -rl --include='*.c' '\*tdma_objpool_open(' userlib/src)
module=build/kmod/$(cat "$(scripts/fetch-kernel "$(scripts/default-kernel)")/release")/tdma.ko

grow() {
	edit "$ioctl" 's/\(TDMA_NR_EXPORT,\n[^}]*\)/\1TDMA_NR_NEW,/' &&
		edit "$ioctl" 's/\(struct tdma_ioc_free {[^}]*\)/\1__aligned_u64 more;/' &&
		edit "$ioctl" 's/__u32 pad;/__u32 priority;/' &&
		edit "$netlink" 's/\t__TDMA_A_COUNT/\tTDMA_A_NEW,\n&/' &&
		edit "$api" 's/\(struct tdma_stats {[^}]*\)/\1uint64_t more;/' &&
		edit userlib/libtdma.map 's/$/LIBTDMA_99 { tdma_new; };/' &&
		edit "$objpool" 's/$/TDMA_API int tdma_new(void) { return 1; }/' && relink "$objpool"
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
		edit "$objpool" 's/size_t max_idle)/int max_idle)/' && relink "$objpool"
}

grow_headers() {
	edit "$cxx" 's/\ttdma_allocator \*get() const/\tint get(int) const;\n&/' &&
		edit "$cxx" 's/std::mt19937 &random()/& noexcept/' &&
		edit "$cxx" 's/\bseed_\b/first_/g; s/array_bytes/product/g' &&
		edit "$adapters/adapter.hpp" 's/when_full }/when_full, always }/'
}

change_headers() {
	edit "$cxx" 's/make_array(/make_many(/g; s/timeout_ms = -1/timeout_ms = 0/' &&
		edit "$cxx" 's/int code() const noexcept/long code() const noexcept/' &&
		edit "$cxx" 's/\tStdAllocator(const Allocator &/explicit&/' &&
		edit "$cxx" 's/\tStream set_stream/private:&/' &&
		edit "$adapters/adapter.h" 's/tdma_adapter_pad(size_t/tdma_adapter_pad(int/' &&
		edit "$adapters/adapter.hpp" 's/never, when_full/when_full, never/' &&
		edit "$adapters/onnxruntime.hpp" 's/serve(/attach(/g' &&
		edit "$adapters/tensorflow.hpp" 's/public Adapter/Adapter/'
}

# edit_package SED_SCRIPT, which must change one of its files.
edit_package() {
	local file
	for file in "$package"/*.py*; do
		[[ $file != *.old ]] && edit "$file" "$1" >/dev/null && return
	done
	echo "'$1' changes nothing in $package"
	return 1
}

grow_package() {
	edit_package 's/zero: bool = True,/& node: int = 0,/' &&
		edit_package 's/\n    spilled_bytes: int\n/&    more: int\n/' &&
		edit "$package/__init__.py" 's/$/def new(): ...\n__all__.append("new")\n/'
}

change_package() {
	edit_package 's/align: int = 64/align: int = 32/' &&
		edit_package 's/def signal(/def finish(/' &&
		edit_package 's/def phys_addr(memory: object/&, pool: int/' &&
		edit_package 's/\n    allocations: int\n/\n    first: int&/' &&
		edit "$package/__init__.py" 's/, "trim"//' &&
		edit "$package/torch.py" 's/install_pinned/pin/g'
}

grow_environment() {
	edit "$package/torch.py" 's/$/os.environ.get("TDMA_NEW")\n/'
}

change_environment() {
	rename_in libtdma.so TDMA_RECORD TDMA_RECALL && rename_in libtdma.so TDMA_DEVICE TDMA_DEVISE &&
		rename_in tdmactl NO_COLOR NO_PAINT &&
		edit userlib/adapters/tensorflow/tensorflow.cpp 's/"TDMA_SPILL"/"TDMA_SLOP"/'
}

# To a baseline that lacks one entry of each kind, the tree is an addition.
forget_guest_entries() {
	local entries='sysfs dirty_bytes\|parameter below\|command top\|flag --tsv'
	entries+='\|json pools \[\].failures\|metric tdma_pool_clients'
	edit baseline "s/\n\($entries\): [^\n]*//g; s/; label user}/}/" &&
		(($(wc -l <baseline.old) - $(wc -l <baseline) == 6))
}

change_guest_entries() {
	rename_in tdma.ko dirty_bytes dusty_bytes && rename_in tdma.ko below under &&
		rename_in tdmactl events recent && rename_in tdmactl '^tsv$' csv &&
		rename_in tdmactl numa_node numa_zone && rename_in tdmactl pool_clients pool_holders &&
		rename_in tdmactl counter summary
}

tap_test "the tree keeps its promises" make -s abi-check

part=binary
tap_test "growth passes" check_after grow
tap_test "new numbers and names fail" finds 'constant TDMA_IOC_FREE
	constant TDMA_IOC_ALLOC_TRY
	constant TDMA_CMD_GET_MAP
	constant TDMA_GENL_NAME' renumber
tap_test "new layouts fail" finds 'member tdma_ioc_info.out_pool
	sizeof tdma_ioc_phys
	sizeof tdma_hooks' reshape
tap_test "a break that only 32-bit programs see fails" finds 'member tdma_stats.bytes_total' \
	edit "$api" 's/uint64_t bytes_total;/size_t bytes_total;/'
tap_test "a lost symbol and a new signature fail" finds 'symbol tdma_trim@LIBTDMA_0.1
	symbol tdma_objpool_open@LIBTDMA_0.1' change_calls
tap_test "a new layout in the adapters' header fails" finds 'member tdma_adapter.may_spill' \
	edit "$adapters/adapter.h" 's/bool may_spill;/int may_spill;/'

part=cxx
tap_test "additions to the C++ headers pass, and so do private changes" adds 3 grow_headers
tap_test "changes to the C++ headers fail" finds \
	'header tdma::Allocator::make_array<class T>(size_t, size_t, unsigned int) const
	header tdma::Context::synchronize(int) const
	header tdma::OutOfMemory::code() const
	header tdma::StdAllocator<class T>::StdAllocator<T>(const Allocator &)
	header tdma::Context::set_stream(Stream)
	header tdma_adapter_pad(size_t)
	header tdma::Spill
	header tdma::OnnxAllocator::serve(Ort::Env &, Ort::SessionOptions &)
	header tdma::TensorFlowAllocator' change_headers

part=package
tap_test "additions to the Python package pass" adds 3 grow_package
tap_test "changes to the Python package fail" finds 'python tdma.Buffer
	python tdma.Fence.signal
	python tdma.phys_addr
	python tdma.Stats
	python tdma.trim
	python tdma.torch.install_pinned' change_package

part=environment
tap_test "a new environment variable passes" adds 1 grow_environment
tap_test "a lost environment variable fails" finds 'environment TDMA_RECORD in libtdma
	environment TDMA_DEVICE in libtdma
	environment NO_COLOR in tdmactl
	environment TDMA_SPILL in the adapters' change_environment

part=guest
tap_test "additions to the module and tdmactl pass" check_after forget_guest_entries
tap_test "changes to the module and tdmactl fail" finds 'sysfs dirty_bytes
	parameter below
	command events
	flag --tsv
	json pools [].numa_node
	metric tdma_pool_clients
	metric tdma_pool_failures_total' change_guest_entries
tap_done
