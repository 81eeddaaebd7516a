// SPDX-License-Identifier: MIT
/*
 * Each thread's last error. The text is not a thread-local variable: the fast
 * path needs initial-exec TLS, which puts all of the library's thread-local
 * data in the few hundred bytes that dlopen() can spare.
 */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <tdma/tdma.h>

#include "base/error.h"

#define SENTENCE_SIZE 384

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool have_key;

static void create_key(void)
{
	have_key = !pthread_key_create(&key, free);
}

static char *current_sentence(void)
{
	pthread_once(&once, create_key);
	return have_key ? pthread_getspecific(key) : NULL;
}

static char *writable_sentence(void)
{
	char *sentence = current_sentence();

	if (sentence || !have_key)
		return sentence;
	sentence = malloc(SENTENCE_SIZE);
	if (sentence && pthread_setspecific(key, sentence)) {
		free(sentence);
		return NULL;
	}
	return sentence;
}

void tdma_copy_as_one_line(char *to, const char *from)
{
	for (const unsigned char *at = (const unsigned char *)from; *at; at++) {
		bool wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

		*to++ = wide_control || *at < ' ' || *at == 0x7f ? '?' : *at;
		at += wide_control;
	}
	*to = '\0';
}

int tdma_fail(int err, const char *fmt, ...)
{
	char *sentence = writable_sentence();
	char text[SENTENCE_SIZE];
	va_list args;

	/* Formatted apart, so that the old sentence may be part of the new one. */
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (sentence)
		tdma_copy_as_one_line(sentence, text);
	errno = err;
	return -err;
}

int tdma_fail_bookkeeping(void)
{
	return tdma_fail(ENOMEM, "out of ordinary memory for the library's bookkeeping");
}

const char *tdma_format_bytes(char *text, uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	unsigned int unit = 0, hundredths;

	while (bytes >> 10 * unit >= 1024)
		unit++;
	/* In integers, so that the locale cannot change the decimal point. */
	hundredths = unit ? (bytes >> 10 * (unit - 1)) * 100 / 1024 : bytes * 100;
	if (hundredths % 10)
		snprintf(text, TDMA_BYTES_SIZE, "%u.%02u %s", hundredths / 100, hundredths % 100,
			 units[unit]);
	else if (hundredths % 100)
		snprintf(text, TDMA_BYTES_SIZE, "%u.%u %s", hundredths / 100, hundredths / 10 % 10,
			 units[unit]);
	else
		snprintf(text, TDMA_BYTES_SIZE, "%u %s", hundredths / 100, units[unit]);
	return text;
}

const char *tdma_last_error(void)
{
	const char *sentence = current_sentence();

	return sentence ? sentence : "";
}
