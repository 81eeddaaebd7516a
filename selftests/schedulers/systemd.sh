#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The manual's lines for a unit's quota and for the metrics, with the real systemd and node_exporter.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=selftests/schedulers/boot.bash
. selftests/schedulers/boot.bash

boot '12 prometheus-node-exporter curl' --module size=256M -- selftests/schedulers/guest/systemd
