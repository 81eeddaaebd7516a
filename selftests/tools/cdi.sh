#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# tdmactl cdi, without an engine: what the spec says, and that it follows changes.
# shellcheck disable=SC2317 # tap_test calls the functions
. selftests/include/tap.sh

tdmactl=build/bin/tdmactl
work=/run/cdi-test
spec=$work/spec.json
mkdir $work

# soon FILTER: the watched file gets to satisfy jq's FILTER.
soon() {
	local end=$((SECONDS + 30))
	until jq -e "$1" "$spec" >/dev/null 2>&1; do
		((SECONDS < end)) || { cat "$spec" && return 1; }
		sleep 0.2
	done
}

names_are() {
	soon "[.devices[].name] == (\"$1\" | split(\" \"))"
}

describes_the_pool() {
	local major
	major=$(stat -c %Hr /dev/tdma0)
	$tdmactl cdi && cmp /var/run/cdi/tdma.json <($tdmactl cdi -) &&
		[[ $(stat -c %a /var/run/cdi/tdma.json) == 644 ]] &&
		jq -e ".cdiVersion == \"0.5.0\" and (.devices[1].containerEdits.deviceNodes[0] |
			.path == \"/dev/tdma0\" and .major == $major and .minor == 0) and
			.containerEdits.mounts[0].hostPath == \"$PWD/build/lib/libtdma.so.0\"" \
			/var/run/cdi/tdma.json
}

follows_pools() {
	names_are "all tdma0" && $tdmactl -p 7 create size=2M && names_are "all tdma0 tdma7" &&
		chgrp 4321 /dev/tdma7 && soon '.devices[2].containerEdits.deviceNodes[0].gid == 4321' &&
		$tdmactl cdi --groups - | jq -e '[.devices[].containerEdits.additionalGids] ==
			[[4321], [], [4321]]' &&
		$tdmactl destroy 7 && names_are "all tdma0"
}

mount_on() {
	local path
	for path; do
		mkdir -p "$work/$path" && mount -t tdmafs none "$work/$path" || return
	done
}

names_differ() {
	local at=fs.run.cdi-test
	mount_on a/b a/b a.b a-b a_2eb c- &&
		names_are "all tdma0 $at.a.b $at.a_2eb $at.a-b $at.a_5f2eb $at.c_2d" &&
		umount "$work"/{a/b,a/b,a.b,a-b,a_2eb,c-} && names_are "all tdma0"
}

paths_stay_text() {
	local awkward=$'"\n\e[1m \\ é 🚀'
	mount_on "$awkward" $'\xff' covered && mount -t tmpfs none "$work"/covered &&
		mount -o remount,ro "$work/$awkward" &&
		soon '.devices | length == 3 and .[2].containerEdits.mounts[0].options[1] == "ro"' &&
		[[ $(jq -r '.devices[2].containerEdits.mounts[0].hostPath' "$spec") == "$work/$awkward" ]] &&
		$tdmactl cdi - 2>&1 >/dev/null | grep -F '\xff, whose path is not UTF-8' &&
		umount "$work/$awkward" "$work/"$'\xff' "$work"/{covered,covered}
}

the_top_mount_counts() {
	mount_on twice && mount -t tdmafs -o ro other "$work"/twice || return
	$tdmactl cdi - | jq -e '[.devices[2:][].containerEdits.mounts[0].options[1]] == ["ro"]'
	local status=$?
	umount "$work"/{twice,twice} && return "$status"
}

# refuses PATTERN ARG...
refuses() {
	local output
	! output=$($tdmactl "${@:2}" 2>&1) && grep "$1" <<<"$output"
}

bad_files() {
	refuses 'cannot write /run/no/x.json: No such file' cdi /run/no/x.json &&
		refuses '/dev/null is not a regular file' cdi /dev/null
}

# shellcheck disable=SC2086 # a list of parameters
goes_with_the_module() {
	rmmod tdma && refuses 'there is no pool' cdi && [[ ! -e /var/run/cdi/tdma.json ]] &&
		timeout 30 sh -c "while [ -e $spec ]; do sleep 0.2; done" &&
		insmod "$TDMA_KO" $TDMA_KO_PARAMS && names_are "all tdma0"
}

$tdmactl cdi --watch $spec 2>/dev/null &
tap_test "the spec describes the pool and the library" describes_the_pool
tap_test "it follows pools and their groups" follows_pools
tap_test "it follows mounts, each under a name of its own" names_differ
tap_test "paths stay text, and covered mounts are left out" paths_stay_text
tap_test "of two mounts at one path, the upper is described" the_top_mount_counts
tap_test "a bad file is named" bad_files
tap_test "the spec goes and comes with the module" goes_with_the_module
kill $!
tap_done
