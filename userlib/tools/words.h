/* SPDX-License-Identifier: MIT */
/* Splitting the configuration file into lines and words. */
#ifndef TDMACTL_WORDS_H
#define TDMACTL_WORDS_H

#include <limits.h>
#include <stdbool.h>

struct reader {
	const char *at;		/* the text ends at its first NUL */
	unsigned int line;	/* of @at, from 1 */
};

struct word {
	char text[PATH_MAX];
};

/* Whether the line has only spaces and a comment left. */
bool at_end_of_line(struct reader *reader);

/* Skip the rest of the line. Returns false if it was the last. */
bool next_line(struct reader *reader);

/* These return NULL or a refusal, as those of parse.h do. A missing word or value is empty. */
const char *read_word(struct reader *reader, struct word *word);
const char *read_assignment(struct reader *reader, struct word *name, struct word *value);

#endif /* TDMACTL_WORDS_H */
