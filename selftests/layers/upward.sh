#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The layer check passes on the tree, and fails on each fault that is planted in a copy of it.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh

need_guest
top=$PWD
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT

# check_after COMMAND...: check a copy of $tree and of its $objects, once COMMAND has changed it.
check_after() (
	cd "$(mktemp -d -p "$work")" && ln -s "$top/uapi" . && mkdir -p userlib objects &&
		ln -s "$top/userlib/include" userlib/ && cp -a "$top/$tree" "$tree" &&
		(cd "$top/$objects" && find . -name '*.o' -exec cp -p --parents -t "$OLDPWD/objects" {} +) &&
		"$@" && "$top/scripts/check-layers" "$tree" objects
)

# finds MESSAGE COMMAND...: the check fails after COMMAND, and says MESSAGE.
finds() {
	local output
	! output=$(check_after "${@:2}" 2>&1) || return
	echo "$output"
	grep -qF "check-layers: $1" <<<"$output"
}

# append UNIT CODE: add CODE to the unit's object. Linking it in is quicker than Kbuild.
append() {
	cc -c -x c - -o added.o <<<"$2" && ld -r "objects/$1.o" added.o -o linked.o &&
		mv linked.o "objects/$1.o"
}

# plant_call LOWER UPPER: no file includes anything new.
plant_call() {
	append "$2" 'void upper(void) {}' &&
		append "$1" 'void upper(void); void lower(void) { upper(); }'
}

# plant_line UNIT LINE: the object is made to look current, and has no new symbol.
plant_line() {
	printf '%s\n' "$2" >>"$tree/$1.c" && touch "objects/$1.o"
}

# The units that have a .c file, from the top down, taking one of each line.
units() {
	local line unit
	sed 's/#.*//' "$tree/LAYERS" | while read -ra line; do
		for unit in "${line[@]}"; do
			[[ -f $tree/$unit.c ]] && echo "$unit" && break
		done
	done
}

# neighbours same|different: the lowest two neighbours with such folders, as "LOWER UPPER".
neighbours() {
	units | awk -v wanted="$1" '
		{ folder = $0; sub("[^/]*$", "", folder) }
		NR > 1 && (folder == last_folder) == (wanted == "same") { pair = $0 " " last }
		{ last = $0; last_folder = folder }
		END { print pair }'
}

# finds_include LOWER UPPER SPELLING [LINE]
finds_include() {
	finds "$tree/$1.c includes $3, but $tree/$2.c is above it" plant_line "$1" "${4-#include $3}"
}

# test_upward WHERE LOWER UPPER
test_upward() {
	tap_test "$tree: an upward call $1 fails" \
		finds "$tree/$2.c uses upper, but $tree/$3.c is above it" plant_call "$2" "$3"
	tap_test "$tree: an upward include $1 fails" finds_include "$2" "$3" "\"$3.c\""
	tap_test "$tree: a downward call $1 passes" check_after plant_call "$3" "$2"
}

# test_tree TREE OBJECTS
test_tree() {
	tree=$1 objects=$2
	read -r lower upper < <(neighbours same)
	test_upward "within a folder" "$lower" "$upper"
	[[ -n $(find "$tree" -mindepth 2 -name '*.c') ]] || return 0
	read -r lower upper < <(neighbours different)
	test_upward "between folders" "$lower" "$upper"
}

spellings_fail() {
	local path
	for path in "<$upper.c>" "\"../$upper.c\"" "\"../../src/./$upper.c\"" "<../src/$upper.c>"; do
		finds_include "$lower" "$upper" "$path" || return
	done
	finds_include "$lower" "$upper" "\"$upper.c\"" \
		$'#if 0\n /**/ # inc\\\nlude /**/ "'"$upper"$'.c" // why\n#endif' &&
		finds "$tree/$lower.c includes PATH;" plant_line "$lower" '#include PATH'
}

include_tool() {
	mkdir userlib/tools && touch userlib/tools/tool.h &&
		plant_line "$lower" '#include "../../tools/tool.h"'
}

# list LINE...: add lines at the bottom of the list.
list() {
	printf '%s\n' "$@" >>"$tree/LAYERS"
}

include_beside() {
	touch "$tree/right.h" && echo '#include "right.h"' >"$tree/left.h" && list 'left right'
}

split_folder() {
	touch "$tree"/{between,"${lower%/*}/late"}.h && list between "${lower%/*}/late"
}

change_header() {
	touch "$tree"/{inner,outer}.h && echo '#include "inner.h"' >"$tree/outer.h" &&
		list outer inner && plant_line "$lower" '#include "outer.h"' &&
		touch -d tomorrow "$tree/inner.h"
}

tap_test "the tree's calls and includes go only down" make -s lint-layers
kernel=$(scripts/fetch-kernel "$(scripts/default-kernel)")
test_tree kmod "build/kmod/$(<"$kernel/release")/obj/_/kmod"
test_tree userlib/tools build/obj/tools
test_tree userlib/src build/obj/lib

# The rest is the same in every tree. It uses the library, and its last pair of units.
tap_test "an upward include fails however it is spelled" spellings_fail
tap_test "an include from another tree fails" \
	finds "$tree/$lower.c includes \"../../tools/tool.h\", which is neither" include_tool
tap_test "an include of a unit on the same line fails" \
	finds "$tree/left.h includes \"right.h\", but $tree/right.h is beside it" include_beside
tap_test "an unlisted file fails" finds "$tree/new.h is not listed" touch "$tree/new.h"
tap_test "a missing file fails" finds "$tree/LAYERS lists gone, which has no" list gone
tap_test "a unit that is listed twice fails" finds "$tree/LAYERS lists $lower more" list "$lower"
tap_test "a folder whose lines stand apart fails" \
	finds "$tree/LAYERS has between among the lines of ${lower%/*}/" split_folder
tap_test "a missing object fails" finds "$tree/$lower.c has no object" rm "objects/$lower.o"
tap_test "a build without objects fails" finds "objects has no current objects" rm -r objects
tap_test "an object older than its source fails" \
	finds "objects/$lower.o is older than $tree/$lower.c" touch -d tomorrow "$tree/$lower.c"
tap_test "an object older than a header fails" \
	finds "objects/$lower.o is older than $tree/inner.h" change_header
tap_done
