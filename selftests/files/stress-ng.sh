#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# stress-ng's stressors of files, directories, locks and file mappings, on tdmafs.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/files/mounted.bash
. selftests/files/mounted.bash

# As root, the madvise stressor would poison pages.
as_user=(setpriv --reuid=61000 --regid=61000 --clear-groups)
chown 61000 "$scratch" "$dir"

# stresses STRESSOR OPTION...: two workers verify what they can, and get some work done.
# On a slow kernel, some take over two seconds to start.
stresses() {
	local report=$scratch/report.yaml seconds workers=2
	# Its file grows to the size of the pool and has no holes, so a second worker finds no room.
	[[ $1 != fsize ]] || workers=1
	for seconds in 2 20; do
		"${as_user[@]}" stress-ng --temp-path . --timeout "$seconds" --verify --metrics \
			--yaml "$report" "--$1" "$workers" "${@:2}" || return
		grep -q 'bogo-ops: [1-9]' "$report" && return
	done
	return 1
}

while read -ra words; do
	file_test "${words[*]}" stresses "${words[@]}" </dev/null
done <<'END'
access
chdir --chdir-dirs 64
chmod
chown
copy-file --copy-file-bytes 128M
dentry --dentries 256
dir --dir-dirs 256
dirdeep --dirdeep-inodes 200
dirmany
fallocate --fallocate-bytes 32M
fcntl
filename
flock
fsize
hdd --hdd-bytes 32M
hdd --hdd-bytes 16M --hdd-opts wr-rnd,rd-rnd,iovec,fsync
iomix --iomix-bytes 32M
lease
link
locka
lockf
lockofd
open --open-max 256
readahead --readahead-bytes 16M
rename
seek --seek-size 16M
sendfile
symlink
touch
utime
fault
madvise
mmap --mmap-file --mmap-bytes 8M
mmap --mmap-file --mmap-bytes 8M --mmap-mprotect --mmap-async
msync --msync-bytes 8M
msyncmany
stackmmap
END
tap_done
