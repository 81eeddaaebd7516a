# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# For tests that run the manual's samples.

# sample FILE HEADING LANGUAGE: print the first such block of code under that heading.
sample() {
	awk -v heading="$2" -v fence="\`\`\`$3" '
		inside && /^```/ { found = 1; exit }
		inside { print; next }
		sub(/^#+ /, "") { here = $0 == heading }
		here && $0 == fence { inside = 1 }
		END { if (!found) print "no sample under " heading >"/dev/stderr"; exit !found }' "$1"
}
