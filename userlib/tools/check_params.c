// SPDX-License-Identifier: MIT
/*
 * tdmactl check: was the module loaded with the parameters that are configured now? While a pool
 * is in use it cannot be unloaded, and then loading it again succeeds and changes nothing.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check_params.h"
#include "escape.h"
#include "file.h"
#include "finding.h"
#include "modprobe.h"
#include "text.h"
#include "util.h"

#define CONFIG_FILE	"/etc/modprobe.d/tdma.conf"
#define END_OF_FILES	"# End of configuration files"
/* What sysfs shows for a parameter that was not given. */
#define NOT_GIVEN	"(null)"

/* modprobe knows which of its files count, and adds the kernel's command line last. */
static bool read_configured(char *values[NR_PARAMS])
{
	FILE *modprobe = popen("PATH=/usr/sbin:/sbin:$PATH modprobe --showconfig 2>/dev/null",
			       "re");
	bool found = false;
	char *line = NULL;
	size_t room = 0;

	if (!modprobe)
		return false;
	while (getline(&line, &room, modprobe) > 0 &&
	       strncmp(line, END_OF_FILES, strlen(END_OF_FILES)) != 0)
		found |= parse_options_line(line, values);
	free(line);
	pclose(modprobe);
	return found;
}

static struct strbuf describe(const char *name, const char *list)
{
	return *list ? strfmt("%s=%s", name, printable(list).text) : strfmt("no %s=", name);
}

/* modprobe skips a line that has a typing mistake, or a byte-order mark before it. */
static void check_for_ignored_line(void)
{
	char *text = read_whole(CONFIG_FILE), *rest = text;

	for (char *line; (line = strsep(&rest, "\n"));)
		if (is_meant_as_options(line))
			report_check(VERDICT_WARNING, "config",
				     "start the line with '" OPTIONS_PREFIX "', and nothing before",
				     "modprobe ignores this line of " CONFIG_FILE ": %s",
				     printable(line).text);
	free(text);
}

static void check_param(const char *name, const char *configured)
{
	char *text = read_whole(strfmt(SYSFS_MODULE "/parameters/%s", name).text);
	const char *loaded;

	text[strcspn(text, "\n")] = 0;
	loaded = strcmp(text, NOT_GIVEN) ? text : "";
	/* Only root may read base=, and an older module lacks some of the others. */
	if (*text && !is_same_list(loaded, configured))
		report_check(VERDICT_WARNING, "config", RELOAD_MODULE,
			     "modprobe's configuration is not applied: it has %s, but the module was loaded with %s",
			     describe(name, configured).text, describe(name, loaded).text);
	free(text);
}

/* Where nothing is configured, the module was loaded by hand, or this is a container. */
void check_params(void)
{
	char *configured[NR_PARAMS] = {};

	if (!read_configured(configured)) {
		check_for_ignored_line();
		return;
	}
	for (size_t i = 0; i < NR_PARAMS; i++) {
		check_param(param_names[i], configured[i] ?: "");
		free(configured[i]);
	}
}
