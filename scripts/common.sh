# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Shared by the project's scripts: paths, messages and the download cache.

set -euo pipefail
shopt -s inherit_errexit

# shellcheck disable=SC2034 # for the scripts that source this one
TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=$(realpath -m "${TDMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tdma}")
# Debian leaves depmod and modprobe off an ordinary user's path.
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
	say "$@"
	exit "${DIE_STATUS:-1}"
}

is_debian_12() {
	grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release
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
	rm -rf "$entry.part"
	mkdir "$entry.part"
	cd "$entry.part"
	"$@"
	mv "$entry.part" "$entry"
)

# apt_private TOOL ARG...: run apt-get or apt-cache on package lists of our own, which need no
# privilege to refresh and leave the host's as they are.
apt_private() {
	"$1" -o Dir::State::Lists="$CACHE/apt/lists" -o Dir::Cache="$CACHE/apt" \
		-o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# Debian's point releases vanish from the archive, so lists older than an hour are not trusted.
apt_refresh() (
	is_debian_12 || die "fetching $1 needs Debian 12's packages; copy $CACHE from such a machine"
	say "fetching $1 into $CACHE"
	mkdir -p "$CACHE/apt/lists/partial"
	exec 8>"$CACHE/apt/lock"
	flock 8
	[[ -z $(find "$CACHE/apt" -maxdepth 1 -name fresh -mmin -60) ]] || exit 0
	# One broken source of the host's need not stop us: a download that fails says so itself.
	if apt_private apt-get -qq update; then
		touch "$CACHE/apt/fresh"
	fi
)

# unpack_packages PACKAGE...: unpack Debian packages into the current folder, installing nothing.
unpack_packages() {
	local deb
	apt_private apt-get -qq download "$@"
	for deb in ./*.deb; do
		dpkg -x "$deb" .
		rm "$deb"
	done
}
