#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Upgrading from the release's packages, in a booted root with a job and an edited configuration.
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
# shellcheck source=selftests/release/commit.sh
. selftests/release/commit.sh

need_debian_root
has_release || tap_skip_all "git does not have the release"
scripts/install-packages deb-test vm
base=$(cached debian-root fetch_root)

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

build_release() {
	unpack_release "$work/old" && plain_make -C "$work/old" deb
}

build_today() {
	copy_sources "$work/new" && plain_make -C "$work/new" deb
}

make_root() {
	mkdir -p "$root"/opt/{old,build/deb} && tar -xf "$base/root.tar" -C "$root" &&
		in_root "$root" useradd alice && cp "$work"/old/build/deb/*.deb "$root/opt/old/" &&
		cp "$work"/new/build/deb/*.deb "$root/opt/build/deb/" &&
		cp userlib/examples/first.c selftests/include/{tap,manual}.sh \
			selftests/install/upgrade-job.c Documentation/install.md "$root/opt/" &&
		cp selftests/install/upgrade-booted "$root/opt/booted"
}

install_release() {
	in_root "$root" env -C /opt sh -ec 'apt-get -y --no-install-recommends install ./old/*.deb
		usermod -aG tdma alice
		cc upgrade-job.c -o job -ltdma
		cc first.c -o first -ltdma
		echo "options tdma size=64M,16M" >/etc/modprobe.d/tdma.conf' &&
		sample Documentation/operating.md "Keeping quotas across a boot" '' \
			>"$root/etc/udev/rules.d/61-tdma.rules"
}

# The emulator would compile for half an hour. So the new package's source is compiled here, and
# the guest's DKMS is told to copy the result. It still signs and installs it.
compile_ahead() {
	# shellcheck disable=SC2016 # for the root's shell
	in_root "$root" env -C /opt sh -ec 'dpkg-deb -x build/deb/tdma-dkms_*.deb source
		make -j"$(nproc)" -C /lib/modules/*/build M="$(echo /opt/source/usr/src/tdma-*)" modules
		cp source/usr/src/tdma-*/tdma.ko .
		rm -r source
		printf "MAKE[0]=\"cp /opt/tdma.ko .\"\nCLEAN=true\n" >/etc/dkms/tdma.conf'
}

boot() {
	cd "$work" && boot_root "$root"
}

tap_step "the release's packages build" build_release
tap_step "today's packages build" build_today
tap_step "a clean root" make_root
tap_step "the release is installed and configured" install_release
tap_step "the new package's module compiles" compile_ahead
tap_test "the root boots, and the kernel does not complain" boot
pass_on_report "$work/report"
tap_done
