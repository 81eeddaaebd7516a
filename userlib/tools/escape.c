// SPDX-License-Identifier: MIT
/* Escaping text for terminals and for JSON. */
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "escape.h"
#include "text.h"

#define REPLACEMENT_CHARACTER	0xfffd

/* The characters that need no quotes in a shell. */
#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-@:+,"

void use_utf8_locale(void)
{
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "C");
}

/* Decode one character and advance *@text. For an invalid byte, skip it and return WEOF. */
static wint_t next_character(const char **text)
{
	mbstate_t state = {};
	wchar_t character = 0;
	size_t length = mbrtowc(&character, *text, strnlen(*text, MB_LEN_MAX), &state);
	bool valid = length <= MB_LEN_MAX && character <= 0x10ffff &&
		     (character < 0xd800 || character > 0xdfff);

	*text += valid ? length : 1;
	return valid ? (wint_t)character : WEOF;
}

/* Write one character of *@text to @out, and advance *@text. Returns the length written. */
static size_t escape_character(char *out, const char **text)
{
	const char *start = *text;
	wint_t character = next_character(text);
	bool plain = character != WEOF && character != '\\' && wcwidth(character) > 0;
	size_t length = 0;

	for (; start < *text; start++)
		length += sprintf(out + length, plain ? "%c" : "\\x%02x", (unsigned char)*start);
	return length;
}

struct strbuf printable(const char *text)
{
	struct strbuf result = {};
	char *out = result.text, *limit = out + sizeof(result.text) - 4 * MB_LEN_MAX - 4;

	while (*text && out < limit)
		out += escape_character(out, &text);
	if (*text)
		memcpy(out, "...", 4);
	return result;
}

void print_escaped(const char *text)
{
	char escaped[4 * MB_LEN_MAX + 1];

	while (*text)
		fwrite(escaped, 1, escape_character(escaped, &text), stdout);
}

void escape_into(char *out, const char *text)
{
	while (*text)
		out += escape_character(out, &text);
	*out = 0;
}

static bool needs_quotes(const char *text)
{
	return !*text || text[strspn(text, SHELL_PLAIN)];
}

/* Quotes and backslashes become \xNN too, so even a shell without $'...' runs none of it. */
void print_shell_word(const char *text)
{
	if (!needs_quotes(text)) {
		fputs(text, stdout);
		return;
	}
	fputs("$'", stdout);
	for (; *text; text++)
		printf(strchr(SHELL_PLAIN, *text) ? "%c" : "\\x%02x", (unsigned char)*text);
	putchar('\'');
}

const char *shell_word_or(const char *text, const char *placeholder)
{
	return needs_quotes(text) || strlen(text) >= 128 ? placeholder : text;
}

bool is_utf8(const char *text)
{
	while (*text)
		if (next_character(&text) == WEOF)
			return false;
	return true;
}

static void write_string(FILE *out, const char *text, bool surrogates)
{
	fputc('"', out);
	while (*text) {
		const char *start = text;
		wint_t character = next_character(&text);

		if (character == WEOF)
			character = REPLACEMENT_CHARACTER;
		if (character == '"' || character == '\\')
			fprintf(out, "\\%c", (int)character);
		else if (character >= ' ' && character <= '~')
			fputc((int)character, out);
		else if (character <= 0xffff)
			fprintf(out, "\\u%04x", character);
		else if (!surrogates)
			fwrite(start, 1, text - start, out);
		else
			fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
				0xdc00 + (character & 0x3ff));
	}
	fputc('"', out);
}

void print_json_string(const char *text)
{
	write_string(stdout, text, true);
}

void write_json_and_yaml_string(FILE *out, const char *text)
{
	write_string(out, text, false);
}
