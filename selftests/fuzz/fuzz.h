/* SPDX-License-Identifier: GPL-2.0-only */
/* What libFuzzer's targets share. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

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

static inline bool is_one_line(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			return false;
	return true;
}

#endif /* SELFTESTS_FUZZ_H */
