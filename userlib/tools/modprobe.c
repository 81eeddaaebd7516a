// SPDX-License-Identifier: MIT
/* Parsing the module's parameters, as modprobe's configuration has them. */
#include <string.h>

#include "error.h"
#include "modprobe.h"
#include "parse.h"

const char * const param_names[NR_PARAMS] = { "size", "layout", "max", "node", "below", "base" };

/* As in the kernel, a later value replaces an earlier one, and quotes are dropped. */
static void set_param(char *word, char *values[NR_PARAMS])
{
	const char *name = strsep(&word, "=");

	if (!word)
		return;
	name += *name == '"';
	word += *word == '"';
	for (size_t i = 0; i < NR_PARAMS; i++) {
		if (strcmp(name, param_names[i]) != 0)
			continue;
		free(values[i]);
		values[i] = alloc_or_fail(strndup(word, strcspn(word, "\"")));
	}
}

bool parse_options_line(char *line, char *values[NR_PARAMS])
{
	if (strncmp(line, OPTIONS_PREFIX, strlen(OPTIONS_PREFIX)) != 0)
		return false;
	line += strlen(OPTIONS_PREFIX);
	for (char *word; (word = strsep(&line, " \t\r\n"));)
		set_param(word, values);
	return true;
}

/* 1G is the same as 1024M. */
static bool is_same_entry(const char *a, const char *b)
{
	uint64_t x, y;

	return !strcmp(a, b) || (!parse_address(a, &x) && !parse_address(b, &y) && x == y);
}

bool is_same_list(const char *a, const char *b)
{
	char *copy_a = alloc_or_fail(strdup(a)), *rest_a = copy_a;
	char *copy_b = alloc_or_fail(strdup(b)), *rest_b = copy_b;
	bool same = true;

	while (same && (rest_a || rest_b))
		same = is_same_entry(strsep(&rest_a, ",") ?: "", strsep(&rest_b, ",") ?: "");
	free(copy_a);
	free(copy_b);
	return same;
}

bool is_meant_as_options(char *line)
{
	line[strcspn(line, "#\r\n")] = 0;
	return strstr(line, "size=") && !strstr(line, "insmod");
}
