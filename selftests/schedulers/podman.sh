#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/schedulers/podman.sh 12|13
#
# The manual's lines for Podman and Docker, with the engines of that release of Debian.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/schedulers/boot.bash
. selftests/schedulers/boot.bash

packages='podman crun'
[[ $1 != 12 ]] || packages+=' docker.io apparmor uidmap dbus-user-session libpam-systemd'
boot "$1 $packages" --module size=256M -- selftests/schedulers/guest/podman
