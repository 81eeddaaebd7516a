// SPDX-License-Identifier: MIT
/*
 * Each thread's last error. The text is not a thread-local variable: the fast
 * path needs initial-exec TLS, which puts all of the library's thread-local
 * data in the few hundred bytes that dlopen() can spare.
 */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <tdma/tdma.h>

#include "base/error.h"

#define MESSAGE_SIZE 384

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static atomic_bool have_key;

static void create_key(void)
{
	have_key = !pthread_key_create(&key, free);
}

/*
 * A process has only so many keys, and a plugin may be loaded any number of times. This runs after
 * the plugin's other destructors, which may still fail. It also runs at exit, so it must leave the
 * messages of other threads alone.
 */
__attribute__((destructor(101))) static void delete_key(void)
{
	if (!atomic_exchange(&have_key, false))
		return;
	free(pthread_getspecific(key));
	pthread_key_delete(key);
}

static char *current_message(void)
{
	pthread_once(&once, create_key);
	return have_key ? pthread_getspecific(key) : NULL;
}

static char *writable_message(void)
{
	char *message = current_message();

	if (message || !have_key)
		return message;
	message = malloc(MESSAGE_SIZE);
	if (message && pthread_setspecific(key, message)) {
		free(message);
		return NULL;
	}
	return message;
}

int tdma_fail(int err, const char *fmt, ...)
{
	char *message = writable_message();
	char text[MESSAGE_SIZE];
	va_list args;

	/* Formatted on the stack, as an argument may be the previous message. */
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	if (message)
		tdma_copy_as_one_line(message, text);
	errno = err;
	return -err;
}

int tdma_fail_bookkeeping(void)
{
	return tdma_fail(ENOMEM, "out of ordinary memory for the library's bookkeeping");
}

int tdma_fail_null(const char *what)
{
	return tdma_fail(EINVAL, "%s is NULL", what);
}

int tdma_fail_not_a_buffer(const void *ptr)
{
	return tdma_fail(EINVAL, "%p is not the start of a live buffer", ptr);
}

int tdma_fail_outside_buffers(const void *ptr)
{
	return tdma_fail(EINVAL, "%p is not inside a live buffer", ptr);
}

const char *tdma_last_error(void)
{
	const char *message = current_message();

	return message ? message : "";
}
