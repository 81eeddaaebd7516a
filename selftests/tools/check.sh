#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# tdmactl check, on a machine that is broken in one way after another.
# shellcheck disable=SC2317 # tap_test calls the functions
. selftests/include/tap.sh

[ -n "${TDMA_KO-}" ] || tap_skip_all "TDMA_KO does not name a module to load"
[ "${1-}" = private ] || exec unshare --mount "$0" private

# Or the kernel would run modprobe whenever tdmactl looks for a module that is not loaded.
modprobe=$(cat /proc/sys/kernel/modprobe)
trap 'echo "$modprobe" >/proc/sys/kernel/modprobe' EXIT
echo >/proc/sys/kernel/modprobe

release=$(uname -r)
modules=/lib/modules/$release
scratch=$(mktemp -d -p /run)
as_user="setpriv --reuid 61000 --regid 61000"

# says STATUS PATTERN [WRAPPER...]: the exit status, and a shell pattern found in the output.
says() {
	wanted=$1 pattern=$2
	shift 2
	output=$("$@" build/bin/tdmactl check)
	status=$?
	echo "$output"
	# shellcheck disable=SC2254 # a pattern on purpose
	case $status$output in
	"$wanted"*$pattern*) ;;
	*) return 1 ;;
	esac
}

# pretend FILE TEXT: mount a file with TEXT over FILE.
pretend() {
	echo "$2" >"$scratch/${1##*/}" && mount --bind "$scratch/${1##*/}" "$1"
}

# run_fix CHECK: run the fix that was printed for CHECK, without its sudo.
run_fix() {
	sh -c "$(echo "$output" | sed -n "/ $1 /{n;s/ *fix: //;s/sudo //g;p;}")"
}

stale_node() {
	rm /dev/tdma0
	says 1 'cannot find /dev/tdma0*--device*mknod' || return
	mknod /dev/tdma0 c 1 3
	says 1 "not the pool's device" && run_fix device && says 0 'only root can open'
}

# shellcheck disable=SC2086 # as_user is a list of words
permissions() {
	says 1 'problem*only root can open*chgrp tdma' $as_user --clear-groups || return
	pretend /etc/group 'tdma:x:999:'
	chgrp tdma /dev/tdma0
	says 1 'group tdma, which you are not in*usermod -aG tdma 61000' $as_user --clear-groups &&
		says 0 'ok*you can open /dev/tdma0' $as_user --groups 999 || return
	echo 'tdma:x:999:61000' >"$scratch/group"
	says 1 'after this session began*newgrp tdma' $as_user --clear-groups || return
	echo 'gpu users;id:x:999:' >"$scratch/group"
	says 1 'group gpu users;id, which*usermod -aG GROUP 61000' $as_user --clear-groups
}

# contained NODE=POOL... -- COMMAND...: run it with a /dev that has only those nodes.
contained() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec 'mount -t tmpfs -o "${DEV_OPTIONS:-dev}" none /dev
		mknod /dev/null c 1 3
		while [ "$1" != -- ]; do
			mknod -m 666 "/dev/${1%=*}" c $(tr : " " <"/sys/class/tdma/${1#*=}/dev")
			shift
		done
		shift
		exec "$@"' sh "$@"
}

container() {
	build/bin/tdmactl -p 1 create size=2M || return
	says 0 'you can open /dev/tdma1' contained tdma1=tdma1 -- && ! echo "$output" | grep tdma0 &&
		says 0 'you can open /dev/tdma0*tdma1 has' contained tdma0=tdma1 -- &&
		says 1 'cannot find /dev/tdma0*docker run --device' contained -- &&
		! echo "$output" | grep mknod &&
		DEV_OPTIONS=nodev says 1 '/dev/tdma1 is on a nodev mount' contained tdma1=tdma1 -- &&
		DEV_OPTIONS=nodev contained tdma0=tdma0 -- build/examples/first 2>&1 | grep nodev &&
		rm /dev/tdma1 && says 1 'cannot find /dev/tdma1*mknod' && build/bin/tdmactl destroy 1
}

# configure LINE...
configure() {
	printf '%s\n' "$@" >/run/modprobe.d/tdma.conf
}

# The module was loaded with size=16M.
parameters() {
	mkdir -p /run/modprobe.d
	configure 'options tdma size=1G' &&
		says 0 'warning config*not applied*size=1G*loaded with size=16M*modprobe -r' &&
		configure 'options tdma size=16M,8M' && says 0 'it has size=16M,8M' &&
		configure 'options tdma size=16M max=32M' && says 0 'max=32M*loaded with no max=' &&
		configure '#options tdma size=2G' 'options tdma size=1G' 'options tdma size="16384K"' &&
		says 0 'ok      module' && ! echo "$output" | grep 'not applied' &&
		configure "$(printf 'options tdma size=16M \r')" "$(printf 'options tdma size=16M\r')" &&
		says 0 'ok      module' && ! echo "$output" | grep 'not applied' &&
		configure "options tdma \"size=$(printf %0300d 16)M\"" &&
		says 0 'ok      module' && ! echo "$output" | grep 'not applied' &&
		mount --bind /run/modprobe.d /etc/modprobe.d &&
		configure "$(printf '\357\273\277options tdma size=1G')" &&
		says 0 'warning config*modprobe ignores*xef*size=1G' &&
		configure 'option tdma size=1G' && says 0 'warning config*modprobe ignores' &&
		configure "# $(printf %0300d 0) size=1G" &&
		says 0 'ok      module' && ! echo "$output" | grep 'modprobe ignores' &&
		umount /etc/modprobe.d && rm /run/modprobe.d/tdma.conf
}

memlock() {
	says 0 'warning memlock*only 8 MiB of*limits.d' prlimit --memlock=8388608 &&
		says 0 'ok      memlock' prlimit --memlock=unlimited
}

# 41 is PR_SET_THP_DISABLE.
without_thp() {
	/usr/bin/python3 -IS -c 'import ctypes, os, sys
ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)
os.execv(sys.argv[1], sys.argv[1:])' "$@"
}

huge_mappings() {
	says 0 'ok      hugepages' &&
		says 0 'warning hugepages*parent process' without_thp || return
	mount -t tmpfs none /sys/kernel/mm
	says 0 'this kernel has no huge mappings'
}

iommu() {
	[ ! -d /sys/kernel/iommu_groups/0 ] || says 0 'warning iommu*groups translate' || return
	mount -t tmpfs none /sys/kernel/iommu_groups
	says 0 'ok      iommu      none is on' || return
	mkdir /sys/kernel/iommu_groups/0 /sys/kernel/iommu_groups/1
	echo identity | tee /sys/kernel/iommu_groups/0/type >/sys/kernel/iommu_groups/1/type
	says 0 'ok      iommu      in passthrough' || return
	echo DMA-FQ >/sys/kernel/iommu_groups/1/type
	says 0 'warning iommu      1 of 2 IOMMU groups translate*iommu.passthrough=1'
}

empty_modules() {
	[ -d /lib/modules ] || {
		mkdir -p "$scratch/lib/modules"
		mount -t overlay -o "lowerdir=$scratch/lib:/lib" none /lib
	}
	mount -t tmpfs none /lib/modules
}

missing() {
	rmmod tdma
	empty_modules &&
		says 1 "not installed for this kernel, $release*tdma-dkms" &&
		build/bin/tdmactl 2>&1 | grep "not loaded; 'tdmactl check' says"
}

# put_module FILE
put_module() {
	rm -rf "$modules"
	mkdir -p "$modules/extra"
	cp "$1" "$modules/extra/tdma.ko${1##*.ko}" && depmod
}

# stale_by FIELD: install a module that differs from the loaded one in that field alone.
stale_by() {
	LC_ALL=C sed "s/\\x00$1=./\\x00$1=X/" "$TDMA_KO" >"$scratch/other.ko"
	put_module "$scratch/other.ko" && says 0 'warning module*stale*X*is installed*modprobe -r'
}

stale_module() {
	head -n 1 debian/changelog | grep -F "($(modinfo -F version "$TDMA_KO"))" &&
		empty_modules && put_module "$TDMA_KO" && says 0 'ok      module' &&
		stale_by version && stale_by srcversion
}

another_kernel() {
	mkdir -p /lib/modules/5.10.0-old/updates/dkms
	cp "$TDMA_KO" /lib/modules/5.10.0-old/updates/dkms
	says 1 'built for another kernel, 5.10.0-old;*dpkg-reconfigure' || return
	LC_ALL=C sed 's/vermagic=./vermagic=4/' "$TDMA_KO" >"$scratch/other.ko"
	put_module "$scratch/other.ko" && says 1 "built for another kernel, 4${release#?};"
}

signatures() {
	put_module "$TDMA_KO" && says 1 'installed, but not loaded*modprobe tdma' || return
	pretend /sys/module/module/parameters/sig_enforce Y
	says 1 'unsigned, and this kernel loads only signed*mokutil --import'
}

# One of the distribution's own modules stands in for a signed tdma.
untrusted_key() {
	put_module "$1" && says 1 'signed, but not loaded*may not trust its key'
}

PATH=$PATH:/usr/sbin:/sbin
tap_test "a missing or stale node, and its fix" stale_node
tap_test "permissions" permissions
tap_test "a container that has only some of the pools" container
tap_test "parameters that were edited after the load" parameters
tap_test "the memlock limit" memlock
tap_test "huge mappings" huge_mappings
tap_test "an IOMMU" iommu
tap_test "a loaded module that is not the installed one" stale_module
tap_test "no module" missing
tap_test "a module for another kernel" another_kernel
tap_test "a module that is not loaded, or unsigned" signatures
signed=$(modinfo -b /run/vm/kernel -n 9pnet_virtio)
if [ -n "$(modinfo -F signer "$signed")" ]; then
	tap_test "a signed module" untrusted_key "$signed"
else
	tap_skip "a signed module" "this kernel's own modules are unsigned"
fi
tap_done
