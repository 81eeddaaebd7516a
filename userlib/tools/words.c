// SPDX-License-Identifier: MIT
/*
 * Splitting the configuration file into lines and words.
 *
 * A line ends in LF, CRLF or CR, and # starts a comment. Single or double quotes
 * keep spaces and # in a word. A backslash is an ordinary character, since systemd
 * puts them in the names of cgroups.
 */
#include <string.h>

#include "escape.h"
#include "parse.h"
#include "util.h"
#include "words.h"

/*
 * Besides ASCII's, the spaces that come with text from a web page or an editor.
 * iswspace() depends on the locale, and leaves out those that do not break.
 */
static const char * const spaces[] = {
	" ", "\t", "\f", "\v", "\u00a0", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004",
	"\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a", "\u200b", "\u202f", "\u205f",
	"\u2060", "\u3000", "\ufeff" /* the byte-order mark */
};

static size_t space_length(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		if (!strncmp(text, spaces[i], strlen(spaces[i])))
			return strlen(spaces[i]);
	return 0;
}

bool at_end_of_line(struct reader *reader)
{
	for (size_t length; (length = space_length(reader->at));)
		reader->at += length;
	return strchr("#\r\n", *reader->at);
}

bool next_line(struct reader *reader)
{
	reader->at += strcspn(reader->at, "\r\n");
	if (!*reader->at)
		return false;
	reader->at += strncmp(reader->at, "\r\n", 2) ? 1 : 2;
	reader->line++;
	return true;
}

/* Outside quotes, the word ends at a space or at one of @ends. */
static const char *read_until(struct reader *reader, const char *ends, struct word *word)
{
	size_t length = 0;
	char quote = 0;

	at_end_of_line(reader);
	for (; quote || !(strchr(ends, *reader->at) || space_length(reader->at)); reader->at++) {
		char next = *reader->at;

		if (strchr("\r\n", next))
			return refusal("a %c is not closed on its line", quote);
		if (length == sizeof(word->text) - 1)
			return refusal("a word is longer than %zu bytes", length);
		if (next == quote)
			quote = 0;
		else if (!quote && (next == '"' || next == '\''))
			quote = next;
		else
			word->text[length++] = next;
	}
	word->text[length] = 0;
	return NULL;
}

const char *read_word(struct reader *reader, struct word *word)
{
	return read_until(reader, "#\r\n", word);
}

const char *read_assignment(struct reader *reader, struct word *name, struct word *value)
{
	const char *refused = read_until(reader, "=#\r\n", name);

	if (refused)
		return refused;
	if (at_end_of_line(reader) || *reader->at != '=')
		return refusal("'%s' is not NAME=VALUE; a value has no spaces, unless it is quoted",
			       printable(name->text).text);
	reader->at++;
	return read_word(reader, value);
}
