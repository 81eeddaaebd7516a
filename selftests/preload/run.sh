#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# tdmactl run, and the preload library's settings.
# shellcheck disable=SC2016,SC2317 # the inner shells expand; tap_test calls the functions
. selftests/include/tap.sh

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
tdmactl=build/bin/tdmactl
library=build/lib/libtdma-preload.so

# prints STATUS PATTERN COMMAND...: on standard output and error together.
prints() {
	local output status=0
	output=$("${@:3}" 2>&1) || status=$?
	echo "${*:3}: status $status: $output"
	# shellcheck disable=SC2053 # it is a pattern
	[[ $status == "$1" && $output == $2 ]]
}

# pooled SIZE COMMAND...: whether dd, as COMMAND's last arguments, has its buffer in the pool.
pooled() {
	rm -f "$work"/trace*
	TDMA_RECORD=$work/trace "${@:2}" dd if=/dev/zero of=/dev/null bs="$1" count=1 status=none ||
		exit
	grep -qs ",$1\$" "$work"/trace*
}

min_size_is_the_threshold() {
	pooled 65536 "$tdmactl" run && ! pooled 65535 "$tdmactl" run &&
		pooled 1024 env TDMA_MIN_SIZE=1K "$tdmactl" run &&
		! pooled 65536 env TDMA_MIN_SIZE=1MiB "$tdmactl" run &&
		pooled 65536 env TDMA_MIN_SIZE= LD_PRELOAD="$library"
}

refuses_a_bad_min_size() {
	prints 1 "tdma: TDMA_MIN_SIZE='64KB' is not a size; use *2GiB" \
		env TDMA_MIN_SIZE=64KB "$tdmactl" run echo ran &&
		prints 1 "tdma: TDMA_MIN_SIZE='1...' is not a size; *" \
			env TDMA_MIN_SIZE=$'1\e[2J' LD_PRELOAD="$library" true &&
		prints 1 "tdma: *'16777216T' is too large; *" \
			env TDMA_MIN_SIZE=16777216T LD_PRELOAD="$library" true
}

options_end_at_the_command() {
	prints 0 '-p|--|--help|a b||' "$tdmactl" run printf '%s|' -p -- --help 'a b' '' &&
		prints 0 '-V|' "$tdmactl" run -- printf '%s|' -V &&
		prints 0 /dev/tdma0 "$tdmactl" run -p 0 printenv TDMA_DEVICE &&
		prints 0 /dev/tdma0 env TDMA_DEVICE=/dev/tdma9 "$tdmactl" -p tdma0 run printenv TDMA_DEVICE
}

statuses_are_a_shells() {
	prints 42 '' "$tdmactl" run sh -c 'exit 42' &&
		prints 127 "tdmactl: cannot run 'no-such': No such *" "$tdmactl" run no-such &&
		prints 126 "tdmactl: cannot run '/dev/null': Permission *" "$tdmactl" run /dev/null &&
		prints 2 'tdmactl: run needs a command*' "$tdmactl" run --
}

keeps_the_descriptors() {
	[[ $("$tdmactl" run ls /proc/self/fd) == $(ls /proc/self/fd) ]]
}

# copy_to FOLDER
copy_to() {
	mkdir -p "$1"/{bin,lib} && cp "$tdmactl" "$1/bin" && cp "$library" build/lib/libtdma.so.0 "$1/lib"
}

copes_with_odd_paths() {
	copy_to "$work/a b" && pooled 65536 "$work/a b/bin/tdmactl" run env -C / &&
		copy_to "$work/a:b" &&
		prints 1 'tdmactl: the loader cannot preload *a:b*' "$work/a:b/bin/tdmactl" run true
}

names_a_missing_library() {
	copy_to "$work/bare" && rm "$work/bare/lib/libtdma-preload.so" &&
		prints 1 'tdmactl: there is no libtdma-preload.so in */bare/lib;*' \
			"$work/bare/bin/tdmactl" run true
}

without_a_pool=(env TDMA_BACKEND=device TDMA_DEVICE=/dev/tdma999)

tap_test "TDMA_MIN_SIZE is the threshold" min_size_is_the_threshold
tap_test "a bad one is refused by name" refuses_a_bad_min_size
tap_test "the command's own commands use the pool" pooled 65536 "$tdmactl" run sh -c '"$@"; exit' sh
tap_test "options end at the command" options_end_at_the_command
tap_test "the exit statuses are a shell's" statuses_are_a_shells
tap_test "the command inherits no further descriptor" keeps_the_descriptors
tap_test "an earlier LD_PRELOAD is kept, behind it" prints 0 '*libtdma-preload.so:libm.so.6' \
	env LD_PRELOAD=libm.so.6 "$tdmactl" run printenv LD_PRELOAD
tap_test "it can run itself" pooled 65536 "$tdmactl" run "$tdmactl" run
tap_test "a path with a space works, and one with a colon is refused" copes_with_odd_paths
tap_test "a missing library is named" names_a_missing_library
tap_test "without a pool the command is not run" prints 1 'tdmactl: cannot open /dev/tdma999: *' \
	"${without_a_pool[@]}" "$tdmactl" run echo ran
tap_test "the library alone says so, and spills" \
	prints 0 'tdma: spilling to ordinary memory: cannot open /dev/tdma999: *' \
	"${without_a_pool[@]}" LD_PRELOAD="$library" dd if=/dev/zero of=/dev/null bs=1M count=1 status=none
tap_test "with only small allocations it opens no pool" prints 0 ran \
	"${without_a_pool[@]}" LD_PRELOAD="$library" sh -c 'echo ran'
tap_test "fork works with every size in the pool" env TDMA_MIN_SIZE=0 build/selftests/preload/fork
tap_done
