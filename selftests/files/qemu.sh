#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# QEMU runs a machine whose memory is a file on tdmafs.
# shellcheck disable=SC2317 # tap_test calls the functions
# shellcheck source=selftests/files/mounted.bash
. selftests/files/mounted.bash

# The machine's firmware: 64 KiB, whose last 16 bytes run at reset.
{
	head -c 65520 /dev/zero
	printf '\xa1\x00\x10' # mov ax, [0x1000]
	printf '\x86\xc4'     # xchg al, ah
	printf '\xa3\x00\x20' # mov [0x2000], ax
	printf '\xb0\x15'     # mov al, 21
	printf '\xe6\xf4'     # out 0xf4, al: QEMU exits with 2 * 21 + 1
	printf '\xf4\xf4\xf4\xf4'
} >"$scratch/firmware"

# boots BACKEND_OPTIONS
boots() {
	timeout 120 qemu-system-x86_64 -nodefaults -no-user-config -display none -accel tcg,tb-size=16 \
		-machine pc,memory-backend=ram -bios "$scratch/firmware" \
		-device isa-debug-exit,iobase=0xf4 -object "memory-backend-file,id=ram,size=64M,$1"
	equal 43 $?
}

# leaves TEXT BACKEND_OPTIONS: the machine finds "ab" in its memory, and the file then has TEXT.
leaves() {
	printf '%4096sab%4094s..' '' '' >ram && truncate -s 64M ram && boots "mem-path=ram,$2" &&
		equal "$1" "$(dd status=none if=ram bs=1 skip=8192 count=2)"
}

makes_a_file() {
	boots mem-path=ram,share=on && equal $((64 << 20)) "$(stat -c %s ram)"
}

file_test "shared memory is the file" leaves ba share=on,prealloc=on
file_test "private memory starts as the file" leaves .. share=off
file_test "QEMU makes a file that stays" makes_a_file
file_test "QEMU makes a temporary file" boots mem-path=.,share=on,prealloc=on
tap_done
