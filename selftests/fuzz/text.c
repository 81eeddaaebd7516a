// SPDX-License-Identifier: GPL-2.0-only
/* tdmactl's parsing of numbers, and its escaping of names that a user chose. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../userlib/tools/escape.h"
#include "../../userlib/tools/text.h"
#include "fuzz.h"

static void check_number(const char *text)
{
	uint64_t expected = 0;
	bool valid = *text;
	uint32_t value;

	for (const char *at = text; valid && *at; at++) {
		expected = expected * 10 + (*at - '0');
		valid = isdigit((unsigned char)*at) && expected <= UINT32_MAX;
	}
	assert(parse_u32(text, &value) == (valid ? 0 : -EINVAL) && (!valid || value == expected));
}

/* Undoing the escapes must give the text back, or its start if it was cut short. */
static void check_printable(const char *text)
{
	struct strbuf shown = printable(text);
	const char *at = shown.text;

	assert(is_one_line(at) && mbstowcs(NULL, at, 0) != (size_t)-1);
	for (; *text && strcmp(at, "...") != 0; text++) {
		char escape[8];

		snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)*text);
		assert(*at == '\\' ? !strncmp(at, escape, 4) : *at == *text);
		at += *at == '\\' ? 4 : 1;
	}
	assert(!*at || !strcmp(at, "..."));
}

static void check_json(const char *text)
{
	FILE *real = stdout;
	char *json, *at;
	size_t length;

	stdout = open_memstream(&json, &length);
	print_json_string(text);
	fclose(stdout);
	stdout = real;

	for (at = json + 1; *at != '"'; at++) {
		assert(*at >= ' ' && *at <= '~');
		if (*at == '\\' && *++at != '"' && *at != '\\')
			assert(*at == 'u' && strspn(at + 1, "0123456789abcdef") >= 4);
	}
	assert(*json == '"' && at == json + length - 1);
	free(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	char *text = next_string(&(struct input){ data, length });

	if (MB_CUR_MAX == 1)
		use_utf8_locale();
	check_number(text);
	check_printable(text);
	check_json(text);
	free(text);
	return 0;
}
