#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/vm/test-runner.sh [long]
#
# The guest runner must pass on what its command does, and fail on each planted bug.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

need_guest

run=$PWD/selftests/vm/run
scratch=$(mktemp -d '/tmp/tdma runner.XXXXXX')
trap 'rm -rf "$scratch"' EXIT
export TDMA_VM_LOGS=$scratch

use_kernel() {
	local folder
	folder=$(scripts/fetch-kernel "$1") &&
		scripts/build-module "$folder/build" selftests/vm/faulty >&2 || exit
	faulty=(--kernel "$1" --ko "$PWD/build/kmod/$(<"$folder/release")/faulty.ko")
}

# expect STATUS ARG...: run the runner, which is to end with STATUS.
expect() {
	local status=0
	"$run" "${@:2}" >"$scratch/out" 2>"$scratch/err" || status=$?
	cat "$scratch/out" "$scratch/err"
	echo "exit status $status"
	((status == $1))
}

said() {
	local words
	for words; do
		grep -qE -- "$words" "$scratch/err" || { echo "missing: $words" && return 1; }
	done
}

kept_log_has() {
	grep -q "$1" "$(sed -n 's/.*log is in //p' "$scratch/err")/console.log"
}

# shellcheck disable=SC2016 # for the guest to expand
passes_through() {
	local arguments=("it's" '"a  b"' '' '$HOME *' $'two\nlines' "\\")
	cd "$scratch" && echo from the host >input || return
	expect 42 "${faulty[@]}" --module '' -- sh -c '
		cat input; id -u; printf "[%s]" "$@"; echo complaint >/dev/stderr
		head -c 1048592 "$TDMA_DISK" | tail -c 16
		modprobe veth && echo changed >input && touch /dev/shm/new && ! touch /etc/new &&
			{ sleep 1000 & exit 42; }' sh "${arguments[@]}" &&
		diff "$scratch/out" <(printf 'from the host\n0\n' &&
			printf '[%s]' "${arguments[@]}" && echo 000000001048576) &&
		said '^complaint$' && grep -q host input
}

# catches BUGS WORDS...
catches() {
	expect 125 "${faulty[@]}" --module "bug=$1" -- true && said "${@:2}"
}

refuses() {
	expect 125 "${@:2}" && said "$1"
}

notices_warning() {
	expect 125 "${faulty[@]}" --module bug=warn -- true && said 'kernel complained' &&
		kept_log_has 'WARNING:.*faulty'
}

notices_panic() {
	expect 125 "${faulty[@]}" --module '' -- sh -c 'echo c >/proc/sysrq-trigger' &&
		kept_log_has 'Kernel panic'
}

notices_power_off() {
	expect 125 "${faulty[@]}" --module '' -- sh -c 'echo o >/proc/sysrq-trigger; sleep 60' &&
		said 'without a verdict'
}

# The real module gives everything back, so this stands in for its sysfs files.
notices_broken_pool() {
	expect 125 "${faulty[@]}" --module '' -- sh -c '
		mount -t tmpfs none /sys/class && mkdir -p /sys/class/tdma/tdma0 &&
		cd /sys/class/tdma/tdma0 && echo 4 >total_bytes && echo 2 >free_bytes &&
		echo 1 >retired_bytes && echo 0 >clients' &&
		said 'tdma0 is not whole: free_bytes:2'
}

times_out() {
	expect 124 "${faulty[@]}" --module '' --timeout 15 -- sleep 1000 && said 'timed out'
}

gives_shell() {
	# Input that arrives before the shell is there is lost, so keep typing.
	expect 7 "${faulty[@]}" --module '' --timeout 120 < <(while echo 'exit 7'; do sleep 1; done)
}

has_shape() {
	expect 0 "${faulty[@]}" --module '' --numa --iommu "$1" --cpus 4 -- sh -c '
		cat /sys/devices/system/node/node1/cpulist
		sort -u /sys/bus/pci/devices/*/iommu_group/type' &&
		diff "$scratch/out" <(printf '2-3\n%s\n' "$2")
}

catches_all() {
	catches warn,granule,small,kvalloc,large,vmap 'kernel complained' \
		'leaked pages: 1 ' 'leaked objects.*vmalloc' 'leaked objects.*kmalloc-(rnd-..-)?128' \
		'leaked objects.*kmalloc-(rnd-..-)?1k' 'leaked buffers: 262144 '
}

use_kernel "$(scripts/default-kernel)"
if [[ ${1-} != long ]]; then
	tap_test "arguments, output and status pass through" passes_through
	if untracked=$("$run" --check 2>&1 | grep 'not looking for leaks'); then
		tap_skip "a warning and every kind of leak are reported" "$untracked"
	else
		tap_test "a warning and every kind of leak are reported" catches_all
	fi
	tap_test "an unknown kernel is refused" refuses 'not a known kernel' --kernel 2.4 -- true
	tap_test "an unknown option is refused" refuses 'not an option' true
	tap_test "a bad size is refused" refuses 'not a size' --memory lots -- true
	tap_done
fi

tap_test "a hang times out" times_out
tap_test "a panic fails" notices_panic
tap_test "a guest that just stops fails" notices_power_off
tap_test "a pool that is not whole fails" notices_broken_pool
tap_test "no command gives a shell" gives_shell
tap_test "two nodes and a translating IOMMU" has_shape on DMA
tap_test "two nodes and an IOMMU in passthrough" has_shape pt identity
tap_test "a failed load is reported" refuses 'did not load' --module size=1T -- true
if ! has_debian_kernels; then
	tap_skip "each of Debian's kernels" "$NO_DEBIAN_KERNELS"
	tap_done
fi
for kernel in 6.1 6.12; do
	use_kernel "$kernel"
	tap_test "$kernel: a warning fails" notices_warning
	tap_test "$kernel: a leaked reference fails" catches busy 'cannot be unloaded'
	tap_test "$kernel: a leaked granule fails" catches granule 'leaked pages'
	tap_test "$kernel: a leaked kmalloc fails" catches small 'leaked objects'
	tap_test "$kernel: a leaked kvmalloc fails" catches kvalloc 'leaked objects'
	tap_test "$kernel: a leaked large kvmalloc fails" catches large 'leaked buffers'
	tap_test "$kernel: a leaked vmalloc fails" catches vmap 'leaked objects.*vmalloc'
done
for kernel in 6.18 7.x 6.1-arm64 6.12-arm64-16k 7.x-arm64-16k 6.12-arm64-64k 6.12-i386; do
	use_kernel "$kernel"
	tap_test "$kernel: a warning and every kind of leak are reported" catches_all
done
tap_done
