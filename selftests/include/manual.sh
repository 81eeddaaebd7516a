# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# For tests that run the manual's samples.

# sample FILE HEADING LANGUAGE [NUMBER]: print the first, or that, such block under the heading.
sample() {
	awk -v heading="$2" -v fence="\`\`\`$3" -v number="${4-1}" '
		inside && /^```/ { found = 1; exit }
		inside { print; next }
		sub(/^#+ /, "") { here = $0 == heading }
		here && $0 == fence && !--number { inside = 1 }
		END { if (!found) print "no sample under " heading >"/dev/stderr"; exit !found }' "$1"
}
