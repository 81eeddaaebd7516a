# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Shared by the project's scripts: paths, messages and the download cache.

set -euo pipefail
shopt -s inherit_errexit

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=$(realpath -m "${TDMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tdma}")
# Debian leaves depmod and modprobe off an ordinary user's path.
PATH=$PATH:/usr/sbin:/sbin
# shellcheck source=scripts/platform.sh
. "$TOP/scripts/platform.sh"

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit "${DIE_STATUS:-1}"
}

# without_modules COMMAND...: no package's script may load or unload a module of the host's kernel.
without_modules() {
	setpriv --bounding-set -sys_module -- "$@"
}

# plain_make ARG...: make for another tree, without the settings of the make that runs the tests.
plain_make() {
	env -u CI -u KERNEL -u WERROR MAKEFLAGS='' make "$@"
}

# check_headers FOLDER: Kbuild's own errors would not say what to do about these.
check_headers() {
	local path included
	path=$(realpath "$1")
	[[ $path != *[[:space:]:]* ]] || die "Kbuild cannot use the headers in '$path'; move them" \
		"to a path without spaces or colons"
	included=$(sed -n 's,^include \(/[^$]*\)$,\1,p' "$path/Makefile" | head -n 1)
	[[ -z $included || -f $included ]] ||
		die "$path/Makefile includes $included, which is not there; install the headers'" \
			"packages, or edit that path"
}

# cached NAME COMMAND...: print the cache's folder NAME. If there is none yet, run COMMAND in an
# empty folder, which gets that name once it is complete.
cached() {
	local entry=$CACHE/$1
	shift
	[[ -d $entry ]] || fill_cache "$entry" "$@" >&2
	printf '%s\n' "$entry"
}

fill_cache() (
	entry=$1
	shift
	mkdir -p "$CACHE"
	exec 9>"$entry.lock"
	flock 9
	[[ ! -d $entry ]] || exit 0
	rm -rf --one-file-system "$entry.part"
	mkdir "$entry.part"
	cd "$entry.part"
	"$@"
	mv "$entry.part" "$entry"
)

APT_STATE=$CACHE/apt
APT_OPTIONS=()

# apt_private TOOL ARG...: run apt-get or apt-cache on package lists of our own, which need no
# privilege to refresh and leave the host's as they are.
apt_private() {
	"$1" -o Dir::State::Lists="$APT_STATE/lists" -o Dir::Cache="$APT_STATE" \
		-o APT::Sandbox::User="$(id -un)" "${APT_OPTIONS[@]}" "${@:2}"
}

# Debian's point releases vanish from the archive, so lists older than an hour are not trusted.
apt_update_any() (
	mkdir -p "$APT_STATE/lists/partial"
	exec 8>"$APT_STATE/lock"
	flock 8
	[[ -z $(find "$APT_STATE" -maxdepth 1 -name fresh -mmin -60) ]] || exit 0
	# Go on if one of the host's apt sources is broken. A download that fails is reported later.
	if apt_private apt-get -qq update; then
		touch "$APT_STATE/fresh"
	fi
)

apt_update() {
	is_debian_12 || die "only Debian 12 can fetch this; copy $CACHE from such a machine, or for" \
		"a kernel, use 'host'"
	apt_update_any
}

# apt_refresh WHAT
apt_refresh() {
	say "fetching $1 into $CACHE"
	apt_update
}

# From here on, apt sees Debian 12 for architecture $1, with nothing installed.
apt_use_architecture() {
	APT_STATE=$CACHE/apt-$1
	APT_OPTIONS=(-o APT::Architecture="$1" -o APT::Architectures="$1"
		-o Dir::State::status=/dev/null)
}

DEBIAN_KEY='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

# Print the mirror that this machine already uses. Call apt_update first.
debian_mirror() {
	# shellcheck disable=SC2016 # for apt to expand
	apt_private apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' |
		sed -n 1p | grep . || die "none of this machine's apt sources is a mirror of Debian"
}

# apt_use_debian_13 ARCHITECTURE: from here on, apt sees Debian 13 and its backports.
apt_use_debian_13() {
	local mirror key=$DEBIAN_KEY
	apt_update
	mirror=$(debian_mirror)
	apt_use_architecture "$1"
	APT_STATE=$CACHE/apt-trixie-$1
	APT_OPTIONS+=(-o Dir::Etc::SourceList="$APT_STATE/sources.list" -o Dir::Etc::SourceParts=-)
	mkdir -p "$APT_STATE"
	printf '%s\n' "deb $key $mirror trixie main" {deb,deb-src}" $key $mirror trixie-backports main" \
		>"$APT_STATE/sources.$$"
	mv "$APT_STATE/sources.$$" "$APT_STATE/sources.list"
}

# with_dependencies PACKAGE...: print them and all their dependencies. Call an apt_use_ function
# first, or the packages that the host has installed are left out.
with_dependencies() {
	apt_private apt-get --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }'
}

# unpack_packages PACKAGE...: unpack Debian packages into the current folder, installing nothing.
unpack_packages() {
	local deb
	apt_private apt-get -qq download "$@"
	for deb in ./*.deb; do
		dpkg --fsys-tarfile "$deb" | tar -x --keep-directory-symlink --no-same-owner
		rm "$deb"
	done
}

# use_libraries_of ROOT FOLDER...: make the programs in the folders run on the C library that is
# unpacked in ROOT, which is newer than the host's. Each becomes a script that calls ROOT's loader.
use_libraries_of() {
	local program libraries
	find "${@:2}" -type f -perm -u+x ! -name '*.so*' | sort | while read -r program; do
		[[ $(head -c 4 "$program" | tr -d '\0') == $'\177ELF' ]] || continue
		libraries=$(realpath --relative-to="${program%/*}" "$1/usr/lib/x86_64-linux-gnu")
		mv "$program" "$program.elf"
		cat >"$program" <<-END
			#!/bin/sh
			lib=\${0%/*}/$libraries
			exec "\$lib/ld-linux-x86-64.so.2" --library-path "\$lib" --argv0 "\$0" \\
				"\${0%/*}/${program##*/}.elf" "\$@"
		END
		chmod +x "$program"
	done
}
