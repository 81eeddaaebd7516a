# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# A clean Debian system in a folder, with a kernel of its own. It needs scripts/common.sh, and root.

# What an operator's machine has before tdma, and what the packages depend on.
ROOT_PACKAGES=systemd-sysv,udev,linux-image-amd64,linux-headers-amd64,dkms,libc6-dev,pkgconf
ROOT_PACKAGES+=,gcc,libnl-genl-3-200,openssl,zstd

# Leaving out the drivers that a guest never loads makes depmod and the initramfs quick.
unwanted_files() {
	printf 'path-exclude=/lib/modules/*/kernel/%s/*\n' drivers fs net sound
	printf 'path-include=/lib/modules/*/kernel/%s*\n' drivers/virtio/ drivers/block/virtio_blk \
		fs/ext4/ fs/jbd2/ fs/mbcache
	echo 'path-exclude=/usr/share/locale/*'
}

fetch_root() {
	apt_refresh "a Debian 12 root"
	# shellcheck disable=SC2016 # for apt to expand
	apt_private apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Origin: Debian' 'Identifier: Packages' | sort -u >sources.list
	unwanted_files >dpkg.cfg
	without_modules mmdebstrap --variant=apt --include="$ROOT_PACKAGES" --dpkgopt=dpkg.cfg \
		bookworm root.tar sources.list
}

# copy_sources FOLDER: for building packages beside other tests. tar would fail if one of those
# added a __pycache__ meanwhile.
copy_sources() {
	rsync -a --exclude={/build,/.git,__pycache__} "$TOP/" "$1"
}

# in_root FOLDER COMMAND...: run it in new namespaces, so that its mounts and processes end with it.
in_root() {
	without_modules unshare --mount --pid --fork --root="$1" --mount-proc \
		/usr/bin/env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# boot_root FOLDER: boot it with its own kernel and initramfs, and have systemd run /opt/booted.
# The two serial ports end up in console.log and report, in the current directory. It fails if
# the report is not complete, or the kernel complained.
boot_root() {
	local words='root=/dev/vda rw console=ttyS0 panic=-1 no_timer_check cryptomgr.notests nokaslr'
	words+=' mitigations=off systemd.run=/opt/booted systemd.default_timeout_start_sec=900'
	words+=' systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force'
	mke2fs -q -t ext4 -d "$1" disk 3G &&
		timeout -k 5 900 qemu-system-x86_64 -machine q35 -m 2G -nodefaults -no-user-config \
			-display none -no-reboot -serial file:console.log -serial file:report \
			-drive file=disk,format=raw,if=virtio,cache=unsafe \
			-kernel "$1/vmlinuz" -initrd "$1/initrd.img" -append "$words" &&
		grep -q '^1\.\.' report && ! grep -aE 'WARNING:|BUG[: ]|Oops|Call Trace:' console.log &&
		return
	tail -n 40 console.log report
	return 1
}
