#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The Debian packages, from make deb to removal, in a clean root that is booted in between.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh
# shellcheck source=selftests/include/manual.sh
. selftests/include/manual.sh
# shellcheck source=selftests/install/root.sh
. selftests/install/root.sh

need_debian_root
scripts/install-packages deb-test vm
base=$(cached debian-root fetch_root)

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
version=$(dpkg-parsechangelog -S Version)

# Each path, and each file's checksum. Left out are the test's files, logs, caches and backups,
# apt's notes, and the signing key that DKMS makes for all of its modules.
inventory() {
	local ignored='\./(opt|var/log|var/cache|var/lib/apt|var/lib/dkms/mok\..*|etc/.*-|.*-old)'
	cd "$root"
	find . -regextype egrep -regex "$ignored" -prune -o -print -type f -exec cksum {} + | sort
}

# add_kernel RELEASE SED_SCRIPT: headers that have only a configuration, so that a build would fail.
add_kernel() {
	mkdir -p "$root/usr/lib/modules/$1/build/include" &&
		sed "$2" "$root"/boot/config-* >"$root/usr/lib/modules/$1/build/.config"
}

UNSUPPORTED=(5.15.0-old 6.0.0-old 6.1.0-rt 6.1.0-be)

add_unsupported_kernels() {
	add_kernel 5.15.0-old '' && add_kernel 6.0.0-old '' &&
		add_kernel 6.1.0-rt '/CONFIG_TRANSPARENT_HUGEPAGE/c CONFIG_PREEMPT_RT=y' &&
		add_kernel 6.1.0-be '1i CONFIG_CPU_BIG_ENDIAN=y'
}

make_root() {
	mkdir "$root" && tar -xf "$base/root.tar" -C "$root" && add_unsupported_kernels &&
		in_root "$root" useradd alice && in_root "$root" useradd bob &&
		(inventory) >"$work/before" &&
		cp build/deb/*.deb userlib/examples/first.c selftests/include/{tap,manual}.sh \
			selftests/install/booted "$root/opt/"
}

install_packages() {
	in_root "$root" sh -ec 'apt-get -y --no-install-recommends install /opt/*.deb
		usermod -aG tdma alice
		dkms status tdma | grep ": installed"'
}

# The hook is what a kernel's package runs when it is installed after tdma. A kernel that is
# supported, with any page size, must still get a build, which fails here for lack of headers.
unsupported_kernels_are_skipped() {
	local kernel
	for kernel in "${UNSUPPORTED[@]}"; do
		in_root "$root" /etc/kernel/postinst.d/dkms "$kernel" &&
			in_root "$root" sh -c "dkms build tdma/$version -k $kernel; [ \$? = 77 ]" || return
	done
	for kernel in 6.12.0-new 7.0.0-new 10.1.0-new; do
		add_kernel "$kernel" '1i CONFIG_ARM64_64K_PAGES=y' &&
			grep "module build on kernel: $kernel" \
				<<<"$(in_root "$root" /etc/kernel/postinst.d/dkms "$kernel" 2>&1)" &&
			rm -r "$root/usr/lib/modules/$kernel" || return
	done
}

module_has_the_version() {
	in_root "$root" sh -c 'modinfo -F version /lib/modules/*/updates/dkms/tdma.ko' | grep -Fx "$version"
}

module_is_signed() {
	in_root "$root" sh -c 'modinfo -F signer /lib/modules/*/updates/dkms/tdma.ko' | grep DKMS
}

build_program() {
	sample Documentation/install.md "Building a program" sh |
		in_root "$root" env -C /opt TDMA_BACKEND=host sh -e
}

# The file is in the disk's image only, since no package owns it.
boot() {
	cat >"$root/etc/tdma.conf" <<-EOF
		pool 5 size=4M max=64M layout=scattered uid=bob gid=users mode=0640
		mount /srv/early pool=5
		quota default 4M pool=5
	EOF
	trap 'rm "$root/etc/tdma.conf"' EXIT
	cd "$work" && boot_root "$root"
}

purge_leaves_nothing() {
	in_root "$root" apt-get -y purge tdma-dkms tdma-slurm tdma-tools libtdma0 libtdma-dev &&
		diff "$work/before" <(inventory)
}

tap_step "make deb" make deb
tap_step "a clean root" make_root
tap_step "the packages install, and DKMS builds the module" install_packages
tap_step "a program builds with pkg-config" build_program
tap_test "DKMS skips only the kernels that are not supported" unsupported_kernels_are_skipped
tap_test "the module has the package's version" module_has_the_version
tap_test "DKMS signs the module" module_is_signed
tap_test "lintian finds no error" lintian --allow-root --fail-on error build/deb/*.changes
tap_test "the root boots, and the kernel does not complain" boot
pass_on_report "$work/report"
tap_test "removal leaves nothing behind" purge_leaves_nothing
tap_done
