#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The RPM packages: what rpmlint says of them, that they hold what Debian's do, and their
# scriptlets. Those run in a clean Debian root that has rpm, first outside a guest and then booted.
# shellcheck disable=SC2317 # tap_test calls the functions
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/common.sh
. scripts/common.sh
# shellcheck source=selftests/include/tap.sh
. selftests/include/tap.sh
# shellcheck source=selftests/include/guest.sh
. selftests/include/guest.sh
# shellcheck source=selftests/install/root.sh
. selftests/install/root.sh

is_debian_12 || tap_skip_all "the packages are tested on Debian 12"
scripts/install-packages rpm rpm-test deb-test vm

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root
old=$work/old/build
version=$(sed -n '1s/.*(\(.*\)).*/\1/p' debian/changelog)

# make_in COPY SED_SCRIPT TARGET...: in a copy of the tree, whose changelog is edited.
make_in() {
	copy_sources "$work/$1" && sed -i "$2" "$work/$1/debian/changelog" &&
		plain_make -C "$work/$1" "${@:3}"
}

has_the_packages() {
	diff <(rpm -qp --qf '%{NAME} %{VERSION}\n' "$old"/rpm/*.rpm | sort) \
		<(sed -n 's/^Package: //p' debian/control | sed "s/0$//; s/-dev$/-devel/; s/$/ $version/" | sort)
}

# Leave out each format's own notes, and spell the paths one way.
comparable() {
	grep -vE '^/usr/(share/(licenses|lintian)|lib/\.build-id)/|/(changelog.*gz|copyright)( |$)' |
		sed -E 's,^/lib/,/usr/lib/,; s,/lib64/|/lib/x86_64-linux-gnu/,/LIBDIR/,g; s/\.gz\b//' |
		sed -E 's,\.\./(\.\./LIBDIR|x86_64-linux-gnu)/,LIBDIR/,; s/ +$//' | sort
}

# same_files RPM_NAME DEBIAN_NAME: the same files, and the same links to them.
same_files() {
	rpm -qp --qf '[%{FILEMODES:perms} %{FILENAMES} %{FILELINKTOS}\n]' "$old/rpm/$1-$version"-*.rpm |
		awk '!/^d/ { print $2, $3 }' | comparable >"$work/files"
	[[ -s $work/files ]] && dpkg-deb -c "$old/deb/$2"_*.deb |
		awk '!/^d/ { print substr($6, 2), $8 }' | comparable | diff - "$work/files"
}

# Debian's rpm knows nothing of the root's packages, and does not put libraries where it looks.
make_root() {
	mkdir -p "$root"/{etc/rpm,opt/{old,new}} && tar -xf "$base/root.tar" -C "$root" &&
		in_root "$root" sh -ec 'apt-get -qq update; apt-get -qqy --no-install-recommends install rpm' &&
		echo '%_dbpath /var/lib/rpm' >"$root/etc/rpm/macros" &&
		echo /usr/lib64 >"$root/etc/ld.so.conf.d/lib64.conf" &&
		mkdir -p "$root/usr/lib/modules/5.15.0-old/build/include" &&
		cp "$root"/boot/config-* "$root/usr/lib/modules/5.15.0-old/build/.config" &&
		cp "$old"/rpm/*.rpm "$root/opt/old/" && cp "$work"/new/build/rpm/*.rpm "$root/opt/new/" &&
		cp selftests/include/tap.sh debian/tdma-dkms.postinst "$root/opt/" &&
		cp selftests/install/rpm-booted "$root/opt/booted"
}

install_packages() {
	in_root "$root" sh -c 'rpm -i --nodeps /opt/old/*.rpm && ldconfig' 2>&1 | tee "$work/log" &&
		! grep -E '^tdma: |scriptlet failed' "$work/log" && in_root "$root" getent group tdma &&
		in_root "$root" dkms status tdma | grep -F "tdma/$version, 6.1" | grep ': installed'
}

# The emulator would compile for half an hour; see upgrade.sh.
compile_ahead() {
	# shellcheck disable=SC2016 # for the root's shell
	mkdir "$root/opt/source" &&
		rpm2cpio "$root"/opt/new/tdma-dkms-*.rpm | cpio -idD "$root/opt/source" &&
		in_root "$root" env -C /opt sh -ec '
			make -C /lib/modules/6*/build M="$(echo /opt/source/usr/src/tdma-*)" modules
			cp source/usr/src/tdma-*/tdma.ko .
			printf "MAKE[0]=\"cp /opt/tdma.ko .\"\nCLEAN=true\n" >/etc/dkms/tdma.conf'
}

boot() {
	echo 'options tdma size=64M' >"$root/etc/modprobe.d/tdma.conf"
	printf '%s\n' 'pool 1 size=4M layout=scattered' 'mount /srv/files pool=1' >"$root/etc/tdma.conf"
	cd "$work" && boot_root "$root"
}

tap_step "make rpm and make deb" make_in old '' rpm deb
tap_test "the packages are Debian's, with the changelog's version" has_the_packages
for name in tdma-dkms libtdma:libtdma0 libtdma-devel:libtdma-dev tdma-tools tdma-slurm; do
	tap_test "${name%:*} has the files of ${name#*:}" same_files "${name%:*}" "${name#*:}"
done
tap_test "rpmlint finds nothing" \
	rpmlint --strict -c packaging/rpmlint.toml "$old"/rpm/{,source/}*.rpm

if ! can_enter_root; then
	tap_skip "the scriptlets" "$NO_DEBIAN_ROOT"
	tap_done
fi
base=$(cached debian-root fetch_root)
tap_step "a later version builds" make_in new '1s/)/.1)/' rpm
tap_step "a clean root" make_root
tap_step "the packages install, and DKMS builds for the supported kernel" install_packages
tap_step "the later module compiles" compile_ahead
tap_test "the root boots, and the kernel does not complain" boot
pass_on_report "$work/report"
tap_done
