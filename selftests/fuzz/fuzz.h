/* SPDX-License-Identifier: GPL-2.0-only */
/* What libFuzzer's targets share. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *at;
	size_t left;
};

/* Returns 0 once the input is used up. */
static inline unsigned int next_byte(struct input *input)
{
	if (!input->left)
		return 0;
	input->left--;
	return *input->at++;
}

/*
 * Copy the input up to the next NUL, into a block of exactly that size so that ASan sees overruns.
 */
static inline char *next_string(struct input *input)
{
	size_t length = strnlen((const char *)input->at, input->left);
	char *text = calloc(1, length + 1);

	memcpy(text, input->at, length);
	input->at += length;
	input->left -= length;
	next_byte(input);
	return text;
}

/* The caller frees the result. */
__attribute__((format(printf, 1, 2)))
static inline char *format(const char *pattern, ...)
{
	va_list args;
	char *text;

	va_start(args, pattern);
	if (vasprintf(&text, pattern, args) < 0)
		abort();
	va_end(args);
	return text;
}

static inline bool is_one_line(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			return false;
	return true;
}

#endif /* SELFTESTS_FUZZ_H */
