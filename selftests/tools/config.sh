#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Reading tdma.conf, through dry runs, which need no module. apply.sh has what does.
# shellcheck disable=SC2317 # tap_test calls the functions
. selftests/include/tap.sh

tdmactl=build/bin/tdmactl
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
file=$work/tdma.conf

# The last two numbers, which a machine that has the module is unlikely to use.
clean="# Pools
pool 30 size=64M max=1G layout=scattered uid=root mode=0640
pool 31 size=2G below=4G node=0

mount $work/files pool=30 size=32M
quota default 512M pool=30
quota user root max pool=31
"
wanted="line 3: create tdma31: contiguous, 2 GiB, node 0, below 0x100000000
line 2: create tdma30: scattered, 64 MiB, max 1 GiB
line 6: set the default quota in tdma30 to 512 MiB
line 7: set the quota of root in tdma31 to max
line 5: mount tdma30 on $work/files
line 2: give /dev/tdma30 uid=0 mode=0640"

# plan TEXT: the steps that are about its lines.
plan() {
	printf %s "$1" >"$file"
	$tdmactl apply --dry-run --tsv "$file" | cut -f3 | grep ^line
}

# reads_the_same TEXT...
reads_the_same() {
	local text
	for text; do
		diff <(plan "$text") - <<<"$wanted" || { printf %q "$text"; return 1; }
	done
	[[ ! -e $work/files ]]
}

as_saved() {
	local bom=$'\xef\xbb\xbf'
	reads_the_same "$clean" "${clean%$'\n'}" "${clean//$'\n'/$'\r\n'}" "${clean//$'\n'/$'\r'}" \
		"$bom$clean" "${clean/pool/${bom}pool}" "$clean"$'\n\n \n' "${clean/Pools/$'caf\xe9'}"
}

as_typed() {
	local space
	for space in $'\t' '   ' $'\xc2\xa0' $'\xe2\x80\xaf' $'\xe3\x80\x80' $' \xe2\x80\x8b'; do
		reads_the_same "${clean// /$space}" "${clean//$'\n'/$space$'\n'$space}" || return
	done
	reads_the_same "${clean//=/ = }" "${clean//$'\n'/$' # it\'s "so\n'}" "${clean//$'\n'/$'#\n'}" \
		"${clean/pool 30/POOL tdma30}" "${clean/64M/\"64MiB\"}" "${clean/files/\/files/}" \
		"${clean/layout=scattered/Layout=Scattered}" "${clean/=4G/=0x100000000}"
}

paths_stay_text() {
	plan "mount '$work/a b#\"\\x2d"$'\e[2J\' pool=31\npool 31 size=2M' |
		grep -F "on $work/a b#\"\\x5cx2d\\x1b[2J"
}

# is_refused WORDS: with status 2, one line that has WORDS, and no plan.
is_refused() {
	local error
	error=$($tdmactl apply --dry-run "$file" 2>&1)
	[[ $? == 2 && $error == "tdmactl: $file"*"$1"* && $error != *[$'\n\e']* ]] && return
	echo "wanted '$1', got: $error"
	return 1
}

# Each row is a line, and what is said when it follows the clean file.
bad_lines() {
	local line cause
	while IFS='|' read -r line cause; do
		printf '%s%s\r\n' "${clean//$'\n'/$'\r\n'}" "$line" >"$file"
		is_refused ":8: $cause" || return
	done <<-EOF
		[pool]|'[pool]' is not a keyword
		pool|the pool's number is missing
		pool size=1G|'size=1G' is not a pool
		pool 32 size=1G|there can be no tdma32
		mount /mnt/a pool=32|there can be no tdma32
		quota default 1G pool=32|there can be no tdma32
		mount /mnt/a pool=30 size=3T|a size of 3 TiB is too large
		pool 1|size= is missing
		pool 1 size=|size= has no value
		pool 1 size=1 G|'G' is not NAME=VALUE
		pool 1 size=1.5G|'1.5G' is not a size
		pool 1 size=1GB|'1GB' is not a size
		pool 1 size=1G,max=2G|'1G,max=2G' is not a size
		pool 1 size=3M|a size of 3 MiB is not a multiple of 2M; try 4M
		pool 1 size=3T|a size of 3 TiB is too large
		pool 1 size=99999999999T|'99999999999T' is too large
		pool 1 size=0|size=0 needs layout=scattered and a max=
		pool 1 size=2G max=1G|a max of 1 GiB is less than the size, 2 GiB
		pool 1 size=1G size=2G|size= is given twice
		pool 1 size=1G owner=root|'owner' is not a setting here; use size= max=
		pool 1 size=1G base=4G|base= is only a parameter of the module
		pool 1 size=1G layout=flat|'flat' is not a layout
		pool 1 size=1G node=-1|'-1' is not a NUMA node
		pool 1 size=1G below=0x|'0x' is not a usable address
		pool 1 size=1G mode=rw|'rw' is not a mode
		pool 1 size=1G mode=0680|'0680' is not a mode
		pool 1 size=1G uid="no such"|'no such' is not a user
		pool 1 size=1G gid=4294967295|'4294967295' is not a group
		pool 1 size="1G|a " is not closed
		pool tdma30 size=2M|line 2 names the same pool
		mount mnt pool=30|'mnt' is not the absolute path
		mount // pool=30|'//' is not the absolute path
		mount /mnt/../etc pool=30|the path has a '..'
		mount /mnt/a#b pool=30|pool= is missing
		mount /mnt/a b pool=30|'b' is not NAME=VALUE
		mount $work//files/ pool=31|line 5 names the same directory
		mount $work/files/a/b pool=31|this is inside the mount of line 5
		mount /$(printf %05000d 0) pool=30|a word is longer than 4095 bytes
		quota set root 1G|'set' is not a kind of quota
		quota user root|the size is missing
		quota default 4 G|'G' is not NAME=VALUE
		quota user 0 1G pool=31|line 7 names the same quota
		quota cgroup /sys/fs/cgroup/a 1G pool=30|a cgroup's quota counts all pools together
		$(printf '\e[2J')|'\\x1b[2J' is not a keyword
	EOF
}

bad_files() {
	printf %s "$clean" | iconv -t UTF-16 >"$file" &&
		is_refused ':1: there is a NUL byte, as in UTF-16; save the file as UTF-8' &&
		seq -f 'quota user %g 1G' 10001 >"$file" &&
		is_refused ':10001: there are more than 10000 entries' &&
		file=/dev/zero is_refused ': it is longer than 1 MiB' &&
		file=$work is_refused ': cannot read it: Is a directory' &&
		file=$work/none is_refused ': cannot read it: No such file'
}

a_pools_own_quota_wins() {
	diff <(plan $'quota default 2G pool=31\nquota default 1G\npool 30 size=2M\npool 31 size=2M' |
		grep 'quota in tdma3[01]') - <<-EOF
			line 1: set the default quota in tdma31 to 2 GiB
			line 2: set the default quota in tdma30 to 1 GiB
		EOF
}

nothing_is_hidden() {
	mkdir "$work/full" && touch "$work/full/a" &&
		plan "pool 31 size=2M"$'\n'"mount $work/full pool=31" | grep 'which the mount would hide' &&
		plan "pool 31 size=2M"$'\n'"mount $work/full/a pool=31" | grep 'not a directory' &&
		plan $'pool 31 size=2M\nmount /proc pool=31' | grep 'another filesystem is mounted' || return
	$tdmactl apply --dry-run "$file"
	[[ $? == 1 ]]
}

samples_are_read() {
	local page
	for page in packaging/tdma.conf Documentation/{install.md,man/tdma.conf.5}; do
		sed -E 's/\\-/-/g; s/\b(alice|ml)\b/0/g; /^(pool [0-9]|mount \/|quota [a-z]+ )/!d' \
			"$page" >"$file"
		$tdmactl apply --dry-run "$file"
		[[ $? != 2 && -s $file ]] || return
	done
}

tap_test "a file reads the same, however it was saved" as_saved
tap_test "and however it was typed" as_typed
tap_test "a path may have any character, and stays text" paths_stay_text
tap_test "a bad line gets its number and its cause" bad_lines
tap_test "so does a file that is no configuration" bad_files
tap_test "a pool's own quota wins over that for every pool" a_pools_own_quota_wins
tap_test "a mount that would hide something is a problem" nothing_is_hidden
tap_test "the manual's samples are read" samples_are_read
tap_done
