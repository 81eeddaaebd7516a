// SPDX-License-Identifier: MIT
/* tdmactl run: execute a program with the preload library. */
#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tdma/tdma.h>

#include "device.h"
#include "error.h"
#include "escape.h"
#include "library.h"
#include "options.h"
#include "run.h"

/* As a shell's. */
#define EXIT_CANNOT_EXECUTE	126
#define EXIT_NOT_FOUND		127

/* The program would only warn and go on without the pool. Loading also checks TDMA_MIN_SIZE. */
static void check_pool_opens(const char *path)
{
	struct tdma_options opts = { .size = sizeof(opts), .flags = TDMA_OPEN_FORK_COPY };
	void *library = dlopen(path, RTLD_NOW);
	typeof(tdma_last_error) *last_error;
	typeof(tdma_close) *close_pool;
	typeof(tdma_open) *open_pool;
	struct tdma_allocator *a;

	if (!library)
		fail("%s", printable(dlerror()).text);
	open_pool = dlsym(library, "tdma_open");
	close_pool = dlsym(library, "tdma_close");
	last_error = dlsym(library, "tdma_last_error");
	if (!open_pool || !close_pool || !last_error)
		fail("%s is not tdma's preload library", printable(path).text);
	a = open_pool(&opts);
	if (!a)
		fail("%s", last_error());
	close_pool(a);
}

/* Either part may be NULL or empty. */
static void set_list(const char *name, const char *first, const char *last)
{
	char *list;

	first = first ?: "";
	last = last ?: "";
	if (asprintf(&list, "%s%s%s", first, *first && *last ? ":" : "", last) < 0 ||
	    setenv(name, list, 1))
		fail("out of memory");
	free(list);
}

/* It goes first, or another allocator in the list would get every request. */
static void add_to_environment(char *path)
{
	/* The loader splits LD_PRELOAD at ' ' and ':', and LD_LIBRARY_PATH at ':' and ';'. */
	bool has_space = strchr(path, ' ');

	if (strpbrk(path, has_space ? ":;" : ":"))
		fail("the loader cannot preload %s, since it splits that path; move tdma's files",
		     printable(path).text);
	set_list("LD_PRELOAD", has_space ? PRELOAD_LIBRARY : path, getenv("LD_PRELOAD"));
	if (has_space)
		set_list("LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"), dirname(path));
}

int run_program(char **args)
{
	char path[PATH_MAX];
	int err;

	if (!args[0])
		usage_error("run needs a command, as in 'tdmactl run -- python3 train.py'");
	if (options.pool != ALL_POOLS && setenv("TDMA_DEVICE", device_path(options.pool).text, 1))
		fail("out of memory");
	find_preload_library(path);
	check_pool_opens(path);
	add_to_environment(path);
	execvp(args[0], args);
	err = errno;
	die(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "cannot run '%s': %s",
	    printable(args[0]).text, strerror(err));
}
