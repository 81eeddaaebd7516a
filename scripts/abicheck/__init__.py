# SPDX-License-Identifier: GPL-2.0-only
"""The parts of scripts/check-abi. Each describes one kind of interface, as a list of facts."""
