// SPDX-License-Identifier: MIT
/* Text for people: sizes, names, colours and errors. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tdma/ioctl.h>

#include "netlink.h"
#include "text.h"

bool on_capable_terminal(void)
{
	const char *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && term && strcmp(term, "dumb") != 0;
}

/* What programs read is UTF-8 without colour, whatever the environment says. */
void write_for_programs(void)
{
	options.colour = false;
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "C");
}

void paint(const char *colour)
{
	if (options.colour)
		printf("\033[%sm", colour);
}

void print_in(const char *colour, const char *format, ...)
{
	va_list args;

	paint(colour);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	paint(PLAIN);
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		fail("cannot write the output: %s", strerror(errno));
}

_Noreturn void die(int status, const char *format, ...)
{
	va_list args;

	fflush(stdout);
	fputs("tdmactl: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(status);
}

struct words words(const char *format, ...)
{
	struct words result;
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

/* Exact for as long as four digits will do, so that "1022 MiB free" is not "1.0 GiB free". */
struct words size(uint64_t bytes)
{
	static const char * const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	unsigned int unit = 0;

	if (!bytes)
		return words("0");
	while (bytes >> 10 * unit >= 10000 || (bytes >> 10 * unit) % 1024 == 0)
		unit++;
	if (bytes % (1ULL << 10 * unit))
		return words("%.1f %s", (double)bytes / (double)(1ULL << 10 * unit), units[unit]);
	return words("%" PRIu64 " %s", bytes >> 10 * unit, units[unit]);
}

struct words quota_size(uint64_t bytes)
{
	return bytes == TDMA_NO_QUOTA ? words("max") : size(bytes);
}

struct words counted(uint64_t count, const char *noun)
{
	return words("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

struct words clock_time(time_t when)
{
	struct words result = {};
	struct tm local;

	if (localtime_r(&when, &local))
		strftime(result.text, sizeof(result.text), "%F %T", &local);
	return result;
}

/* Step over one character of the locale's; or over one byte that is none, and return WEOF. */
wint_t next_character(const char **text)
{
	mbstate_t state = {};
	wchar_t character = 0;
	size_t length = mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), &state);
	bool valid = length <= MB_LEN_MAX && character <= 0x10ffff &&
		     (character < 0xd800 || character > 0xdfff);

	*text += valid ? length : 1;
	return valid ? (wint_t)character : WEOF;
}

/*
 * Write \xNN for the bytes of whatever takes no room on a screen, which covers
 * controls and changes of direction, and for backslashes, so that no two texts
 * come out the same. A text too long for a message ends in "...".
 */
struct words printable(const char *text)
{
	struct words result = {};
	char *out = result.text, *limit = out + sizeof(result.text) - 4 * MB_LEN_MAX - 4;

	while (*text && out < limit) {
		const char *start = text;
		wint_t character = next_character(&text);
		bool plain = character != WEOF && character != '\\' && wcwidth(character) > 0;

		for (; start < text; start++)
			out += sprintf(out, plain ? "%c" : "\\x%02x", (unsigned char)*start);
	}
	if (*text)
		memcpy(out, "...", 4);
	return result;
}

/* Who a client, an extent or an event belongs to. */
struct words holder(const struct record *record)
{
	struct words user = printable(user_name(get(record, UID)));

	if (!has(record, CLIENT))
		return words("a closed client of %s", user.text);
	if (!has(record, PID))
		return words("%s (outside this pid namespace, user %s)",
			     has(record, NAME) ? printable(record->name).text : "a process",
			     user.text);
	return words("%s (pid %" PRIu64 ", user %s)", printable(record->name).text,
		     get(record, PID), user.text);
}

/* The number, if it has no name. Each look-up may ask a server, so remember them. */
const char *user_name(uint32_t uid)
{
	static struct {
		uint32_t uid;
		struct words name;
	} cache[251], *entry;
	const struct passwd *user;

	entry = &cache[uid % ARRAY_SIZE(cache)];
	if (entry->uid != uid || !entry->name.text[0]) {
		user = getpwuid(uid);
		entry->uid = uid;
		entry->name = user ? words("%s", user->pw_name) : words("%" PRIu32, uid);
	}
	return entry->name.text;
}

/* Decimal digits and nothing else. */
bool parse_u32(const char *text, uint32_t *value)
{
	unsigned long long number = strtoull(text, NULL, 10);

	*value = number;
	return *text && !text[strspn(text, "0123456789")] && number <= UINT32_MAX;
}
