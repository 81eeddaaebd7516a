/* SPDX-License-Identifier: MIT */
/* Escaping. All text that a user chose, such as a name or a path, is printed through here. */
#ifndef TDMACTL_ESCAPE_H
#define TDMACTL_ESCAPE_H

#include <stdio.h>

#include "text.h"

/* Decode text as UTF-8 from now on, whatever the environment's locale is. */
void use_utf8_locale(void);

/*
 * Return @text with \xNN in place of invalid bytes and of characters that have
 * no width, such as control and bidirectional ones. Backslashes are escaped too,
 * so that the result is unambiguous. Text that does not fit ends in "...".
 */
struct strbuf printable(const char *text);

/* Print all of @text, however long, escaped in the same way. */
void print_escaped(const char *text);

/* The same into @out, which must have four bytes for each of @text's, and one more. */
void escape_into(char *out, const char *text);

/* Print @text as one word that a shell takes literally, in printable ASCII. */
void print_shell_word(const char *text);

/* For a suggested command of limited length: @text if it is short and needs no quotes. */
const char *shell_word_or(const char *text, const char *placeholder);

/* Print a quoted JSON string. It is pure ASCII, as JSON may end up on a terminal. */
void print_json_string(const char *text);

/* The same for a reader that takes JSON as YAML, which has no surrogate pairs. This uses UTF-8. */
void write_json_and_yaml_string(FILE *out, const char *text);

/* Whether the two JSON writers keep every byte of @text. Call use_utf8_locale() first. */
bool is_utf8(const char *text);

#endif /* TDMACTL_ESCAPE_H */
