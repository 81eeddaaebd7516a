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

#include "error.h"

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

/* Names and paths come from users, and the sentence ends up in logs and terminals. */
static void copy_as_one_line(char *to, const char *from)
{
	for (; *from; from++, to++)
		*to = (unsigned char)*from < ' ' || *from == 0x7f ? '?' : *from;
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
		copy_as_one_line(sentence, text);
	errno = err;
	return -err;
}

const char *tdma_last_error(void)
{
	const char *sentence = current_sentence();

	return sentence ? sentence : "";
}
