// SPDX-License-Identifier: GPL-2.0-only
/* tdma_parse_size() against a regular expression and wider arithmetic. */
#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <tdma/size.h>

#include "fuzz.h"

static bool is_well_formed(const char *text)
{
	static regex_t grammar;
	static bool compiled;

	if (!compiled)
		compiled = !regcomp(&grammar, "^[0-9]+([kmgt](ib)?)?\n?$",
				    REG_EXTENDED | REG_ICASE);
	return !regexec(&grammar, text, 0, NULL, 0);
}

static unsigned __int128 value_of(const char *text)
{
	static const char units[] = "kmgt";
	unsigned __int128 value = 0;
	const char *unit;

	for (; isdigit(*text); text++)
		value = value >> 64 ? value : value * 10 + (*text - '0');
	unit = *text ? strchr(units, tolower(*text)) : NULL;
	return unit ? value << 10 * (unit - units + 1) : value;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = next_string(&(struct input){ data, size });
	__u64 bytes = 77;
	int err = tdma_parse_size(text, &bytes);

	if (!is_well_formed(text))
		assert((err == -EINVAL || err == -ERANGE) && bytes == 77);
	else if (value_of(text) >> 64)
		assert(err == -ERANGE && bytes == 77);
	else
		assert(!err && bytes == value_of(text));
	free(text);
	return 0;
}
