// SPDX-License-Identifier: MIT
/* Converting between numbers and text. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "text.h"

struct strbuf strfmt(const char *format, ...)
{
	struct strbuf result;
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

/* Keeps the smaller unit up to four digits, so that 1022 MiB is not rounded to "1.0 GiB". */
struct strbuf human_size(uint64_t bytes)
{
	static const char * const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	unsigned int unit = 0;

	if (!bytes)
		return strfmt("0");
	while (bytes >> 10 * unit >= 10000 || (bytes >> 10 * unit) % 1024 == 0)
		unit++;
	if (bytes % (1ULL << 10 * unit))
		return strfmt("%.1f %s", (double)bytes / (double)(1ULL << 10 * unit), units[unit]);
	return strfmt("%" PRIu64 " %s", bytes >> 10 * unit, units[unit]);
}

struct strbuf human_quota(uint64_t bytes)
{
	return bytes == TDMA_NO_QUOTA ? strfmt("max") : human_size(bytes);
}

struct strbuf plural(uint64_t count, const char *noun)
{
	return strfmt("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *layout_name(uint64_t layout)
{
	if (layout == TDMA_LAYOUT_CONTIGUOUS)
		return "contiguous";
	return layout == TDMA_LAYOUT_SCATTERED ? "scattered" : "unknown";
}

struct strbuf local_time(time_t when)
{
	struct strbuf result = {};
	struct tm local;

	if (localtime_r(&when, &local))
		strftime(result.text, sizeof(result.text), "%F %T", &local);
	return result;
}

int parse_u32(const char *text, uint32_t *value)
{
	unsigned long long number = strtoull(text, NULL, 10);

	if (!*text || text[strspn(text, "0123456789")] || number > UINT32_MAX)
		return -EINVAL;
	*value = number;
	return 0;
}
