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
#include "parse.h"
#include "text.h"
#include "util.h"

#define CONFIG_FILE	"/etc/modprobe.d/tdma.conf"
#define OPTIONS_PREFIX	"options tdma "
#define END_OF_FILES	"# End of configuration files"
/* What sysfs shows for a parameter that was not given. */
#define NOT_GIVEN	"(null)"

static const char *const names[] = { "size", "layout", "max", "node", "below", "base" };

/* As in the kernel, a later value replaces an earlier one. */
static void read_options(char *words, struct strbuf *values)
{
	char *word;

	while ((word = strsep(&words, " \t\r\n"))) {
		const char *name = strsep(&word, "=");

		for (size_t i = 0; word && i < ARRAY_SIZE(names); i++) {
			const char *value = word + strspn(word, "\"");

			if (!strcmp(name, names[i]))
				values[i] = strfmt("%.*s", (int)strcspn(value, "\""), value);
		}
	}
}

/* modprobe knows which of its files count, and adds the kernel's command line last. */
static bool read_configured(struct strbuf *values)
{
	FILE *modprobe = popen("PATH=/usr/sbin:/sbin:$PATH modprobe --showconfig 2>/dev/null",
			       "re");
	bool found = false;
	char *line = NULL;
	size_t room = 0;

	if (!modprobe)
		return false;
	while (getline(&line, &room, modprobe) > 0 &&
	       strncmp(line, END_OF_FILES, strlen(END_OF_FILES)) != 0) {
		if (strncmp(line, OPTIONS_PREFIX, strlen(OPTIONS_PREFIX)) != 0)
			continue;
		read_options(line + strlen(OPTIONS_PREFIX), values);
		found = true;
	}
	free(line);
	pclose(modprobe);
	return found;
}

/* 1G is the same as 1024M. */
static bool is_same_entry(const char *a, const char *b)
{
	uint64_t x, y;

	return !strcmp(a, b) || (!parse_address(a, &x) && !parse_address(b, &y) && x == y);
}

static bool is_same_list(struct strbuf a, struct strbuf b)
{
	char *rest_a = a.text, *rest_b = b.text;

	while (rest_a || rest_b)
		if (!is_same_entry(strsep(&rest_a, ",") ?: "", strsep(&rest_b, ",") ?: ""))
			return false;
	return true;
}

static struct strbuf describe(const char *name, const char *list)
{
	return *list ? strfmt("%s=%s", name, printable(list).text) : strfmt("no %s=", name);
}

/* modprobe skips a line that has a typing mistake, or a byte-order mark before it. */
static void check_for_ignored_line(void)
{
	FILE *file = fopen(CONFIG_FILE, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		line[strcspn(line, "#\r\n")] = 0;
		if (strstr(line, "size=") && !strstr(line, "insmod"))
			report_check(VERDICT_WARNING, "config",
				     "start the line with '" OPTIONS_PREFIX "', and nothing before",
				     "modprobe ignores this line of " CONFIG_FILE ": %s",
				     printable(line).text);
	}
	if (file)
		fclose(file);
}

/* Where nothing is configured, the module was loaded by hand, or this is a container. */
void check_params(void)
{
	struct strbuf configured[ARRAY_SIZE(names)] = {};

	if (!read_configured(configured)) {
		check_for_ignored_line();
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct strbuf loaded = read_text(strfmt(SYSFS_MODULE "/parameters/%s",
							names[i]).text);

		/* Only root may read base=, and an older module lacks some of the others. */
		if (!loaded.text[0])
			continue;
		if (!strcmp(loaded.text, NOT_GIVEN))
			loaded.text[0] = 0;
		if (!is_same_list(loaded, configured[i]))
			report_check(VERDICT_WARNING, "config", RELOAD_MODULE,
				     "modprobe's configuration is not applied: it has %s, but the module was loaded with %s",
				     describe(names[i], configured[i].text).text,
				     describe(names[i], loaded.text).text);
	}
}
