#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# mount, cp, tar, dd and sha256sum on tdmafs. The guest's disk provides the data.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/files/mounted.bash
. selftests/files/mounted.bash

# It ends in the middle of a page, in its third granule.
sample=$scratch/sample
head -c 5000001 "$TDMA_DISK" >"$sample"

copies() {
	cp "$sample" a && cp a b && mv b c && cp c "$scratch/back" && cmp "$sample" "$scratch/back" &&
		equal "$(sha256sum <"$sample")" "$(sha256sum <c)"
}

# cp seeks over a hole in its source, and sets the size at the end.
copies_holes_over_a_longer_file() {
	truncate -s 3M "$scratch/sparse" && echo middle >>"$scratch/sparse" &&
		truncate -s +1M "$scratch/sparse" &&
		cp "$sample" a && cp --sparse=always "$scratch/sparse" a && cmp "$scratch/sparse" a
}

# tar --compare checks contents, sizes, owners, modes, times and links.
unpacks_and_packs_a_tree() {
	local tree=$scratch/tree archive=$scratch/tree.tar
	mkdir -p "$tree/a/b" && : >"$tree/empty" && cp "$sample" "$tree/a/b/"$'two\nlines \xff' &&
		install -o 61000 -g 61001 -m 640 /etc/passwd "$tree/a/owned" &&
		ln "$tree/a/owned" "$tree/link" && ln -s a/owned "$tree/symlink" &&
		tar -C "$scratch" -cf "$archive" tree || return
	tar -xf "$archive" && tar --compare -f "$archive" &&
		tar -cf again.tar tree && tar -C "$scratch" --compare -f "$PWD/again.tar"
}

# edit FILE: overwrite across a granule's end, write beyond the file's, append, shrink and grow.
edit() {
	local dd=(dd status=none if="$sample" of="$1")
	"${dd[@]}" bs=65537 && "${dd[@]}" bs=1000 seek=2097 count=3 conv=notrunc &&
		"${dd[@]}" bs=1M seek=7 count=1 conv=notrunc,fsync &&
		"${dd[@]}" bs=777 count=2 oflag=append conv=notrunc && sha256sum <"$1" &&
		"${dd[@]}" bs=1 seek=3000001 count=0 && "${dd[@]}" bs=1M seek=6 count=0 &&
		sha256sum <"$1"
}

edits_as_on_tmpfs() {
	local expected
	expected=$(edit "$scratch/edited") && equal "$expected" "$(edit a)"
}

mounts_from_fstab() {
	local other=$scratch/other status=0 said
	mkdir "$other" &&
		echo "none $other tdmafs pool=0,size=4M,uid=61000,gid=61001,mode=1750,nosuid 0 0" \
			>"$scratch/fstab" && mount --fstab "$scratch/fstab" "$other" || return
	said=$(LC_ALL=C cp "$sample" "$other" 2>&1)
	equal 'No space left on device' "${said##*: }" &&
		equal '61000 61001 1750' "$(stat -c '%u %g %a' "$other")" &&
		equal 'tdmafs 4194304 4194304' "$(findmnt -nrbo FSTYPE,SIZE,USED "$other")" || status=1
	umount "$other" && return "$status"
}

# As a container gets one: a single file, read-only, which outlives its name.
binds_a_file() {
	local bound=$scratch/bound status=0
	cp "$sample" a && : >"$bound" && mount -o bind,ro a "$bound" || return
	rm a && ! { echo more >>"$bound"; } && cmp "$sample" "$bound" || status=1
	umount "$bound" && return "$status"
}

file_test "cp, mv and sha256sum" copies
file_test "cp of a sparse file" copies_holes_over_a_longer_file
file_test "tar" unpacks_and_packs_a_tree
file_test "dd" edits_as_on_tmpfs
file_test "mount with an fstab line" mounts_from_fstab
file_test "a bind mount" binds_a_file
tap_done
