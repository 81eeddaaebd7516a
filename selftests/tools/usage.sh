#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# tdmactl's command line, which needs no module; and its man page and shell completion.
# shellcheck disable=SC2317 # tap_test calls the functions
. selftests/include/tap.sh
. userlib/tools/tdmactl.bash

tdmactl=build/bin/tdmactl

# refuses WORDS ARG...: with status 2 and one line, which has WORDS.
refuses() {
	local wanted=$1 error
	shift
	error=$($tdmactl "$@" 2>&1 >/dev/null)
	[[ $? == 2 && $error == "tdmactl: "*"$wanted"* && $error != *[$'\n\e']* ]] && return
	echo "$*: $error"
	return 1
}

bad_sizes() {
	local size
	for size in '' ' 1G' '1 G' 1.5G 1,5G 1GB 1Gi 0x100 1e9 +1G G 1P MAX unlimited; do
		refuses "'$size' is not a size; use whole bytes" quota set 0 "$size" &&
			refuses "'$size' is not a size" quota default "$size" || return
	done
	refuses "'-1G' is not a size" quota default -- -1G &&
		refuses "'1G\\x0d\\x0a' is not a size" quota default $'1G\r\n' &&
		refuses "'16777216T' is too large" quota default 16777216T
}

bad_words() {
	refuses "'\\x1b[2J' is not a command" $'\e[2J' &&
		refuses "...' is not a command" "$(printf %05000d 0)" &&
		refuses "'-x' is not an option" -jx &&
		refuses "'--jason' is not an option" --jason &&
		refuses "'--pool' needs a value" --pool &&
		refuses "'tdma' is not a pool" map tdma &&
		refuses "'4294967296' is not a pool" map 4294967296 &&
		refuses "'1' is a second pool" -p 0 map 1 &&
		refuses "'b' is one word too many" why a b &&
		refuses "'nan' is not an interval" top -i nan &&
		refuses "'0' is not an interval" top -i 0 &&
		refuses "'red' is not a time for colour" --color red &&
		refuses "'no such' is not a user" quota clear 'no such' &&
		refuses "'4294967295' is not a user" quota set 4294967295 1G &&
		refuses "use set USER SIZE" quota set root
}

bad_changes() {
	refuses "size= is missing" create &&
		refuses "'1G' is not NAME=VALUE" create 1G &&
		refuses "'1G,1G' is not a size" create size=1G,1G &&
		refuses "base= is only a parameter of the module" create size=1G base=4G &&
		refuses "'mode' is not a setting here" create size=1G mode=0600 &&
		refuses "there can be no tdma32" -p 32 create size=1G &&
		refuses "resize needs a pool and a size" resize 1G &&
		refuses "not a multiple of 2M; try 2M" resize 31 1M &&
		refuses "destroy needs a pool" destroy
}

flags_of_other_commands() {
	refuses "destroy takes no --dry-run" destroy --dry-run 31 &&
		refuses "cdi takes no --dry-run" cdi -n - &&
		refuses "apply takes no --pool" -p 0 apply -n &&
		refuses "cdi takes no --pool" -p 0 cdi - &&
		refuses "pools takes no --watch" --watch &&
		refuses "apply takes no --groups" apply -n --groups &&
		$tdmactl help -n -p 0 --watch --groups || return
	# The first release took these with any command.
	refuses "is not a size" -p 0 -1 -i 2 -j -t --color never quota default x
}

full_disk() {
	! $tdmactl help >/dev/full 2>/dev/null
}

# completes WANTED WORD...
completes() {
	local wanted=$1
	shift
	COMP_WORDS=(tdmactl "$@") COMP_CWORD=$#
	_tdmactl
	[[ " ${COMPREPLY[*]} " == *" $wanted "* ]] && return
	echo "'$*' gives '${COMPREPLY[*]}', without $wanted"
	return 1
}

all_documented() {
	local word page count=0
	page=$(sed 's/\\-/-/g' Documentation/man/tdmactl.8)
	for word in $($tdmactl help | grep -oP '^  \K[a-z]+|--[a-z-]+'); do
		completes "$word" "${word:0:2}" || return
		grep -qE "^\.B[IR]? .*$word\b" <<<"$page" || { echo "no $word in the page"; return 1; }
		count=$((count + 1))
	done
	((count > 15))
}

arguments_complete() {
	completes clear -p 0 quota c && completes root quota set ro &&
		completes max quota set root '' && completes max quota default m &&
		completes layout= create size = 1G l && completes scattered create layout = s &&
		completes printenv run printen && completes Makefile run cat Makef &&
		completes never --color n && completes never --color = n
}

tap_test "a bad size is refused by name" bad_sizes
tap_test "so is any other bad word" bad_words
tap_test "and a bad request to change a pool" bad_changes
tap_test "and a flag that the command does not take" flags_of_other_commands
tap_test "output that cannot be written is an error" full_disk
tap_test "each command and option is completed, and in the man page" all_documented
tap_test "arguments are completed" arguments_complete
tap_done
