// SPDX-License-Identifier: MIT
/* tdmactl cdi: write the spec's file, and keep it true. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sys/inotify.h>
#include <sys/stat.h>

#include "cdi.h"
#include "cdi_spec.h"
#include "error.h"
#include "escape.h"
#include "mount_table.h"
#include "options.h"

#define SPEC_FOLDER	"/var/run/cdi"
#define SPEC_FILE	SPEC_FOLDER "/tdma.json"

/* An engine may read at any moment. It ignores the temporary file, whose suffix is not .json. */
static void replace_file(const char *path, const char *text)
{
	char *temporary;
	int fd;

	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		fail("out of memory");
	fd = mkstemp(temporary);
	if (fd < 0 || fchmod(fd, 0644) || dprintf(fd, "%s", text) < 0 || close(fd) ||
	    rename(temporary, path)) {
		int err = errno;

		if (fd >= 0)
			unlink(temporary);
		fail("cannot write %s: %s", printable(path).text, strerror(err));
	}
	free(temporary);
}

static void publish(const char *path, const char *text)
{
	struct stat old;

	if (!strcmp(path, "-")) {
		fputs(text, stdout);
		fflush(stdout);
	} else if (!lstat(path, &old) && !S_ISREG(old.st_mode)) {
		fail("%s is not a regular file; name one, or - to print", printable(path).text);
	} else if (*text) {
		replace_file(path, text);
	} else if (unlink(path) && errno != ENOENT) {
		fail("cannot remove %s: %m", printable(path).text);
	}
}

/* Both descriptors wake for other devices and mounts too, so the caller compares. */
static void start_watching(struct pollfd watched[2])
{
	watched[0] = (struct pollfd){ inotify_init1(IN_NONBLOCK), POLLIN, 0 };
	if (watched[0].fd < 0 ||
	    inotify_add_watch(watched[0].fd, "/dev", IN_CREATE | IN_DELETE | IN_ATTRIB) < 0)
		fail("cannot watch /dev: %m");
	watched[1] = (struct pollfd){ open(OWN_MOUNTS, O_RDONLY), POLLPRI, 0 };
	if (watched[1].fd < 0)
		fail("cannot watch " OWN_MOUNTS ": %m");
}

static void wait_for_change(struct pollfd watched[2])
{
	char events[4096];

	if (poll(watched, 2, -1) < 0 && errno != EINTR)
		fail("cannot wait for a change: %m");
	while (read(watched[0].fd, events, sizeof(events)) > 0)
		continue;
}

static _Noreturn void follow(const char *path)
{
	struct pollfd watched[2];
	char *last = NULL;

	start_watching(watched);
	for (;;) {
		char *text = describe_for_cdi();

		if (!last || strcmp(text, last) != 0)
			publish(path, text);
		free(last);
		last = text;
		wait_for_change(watched);
	}
}

int run_cdi(char **args)
{
	const char *path = args[0] ?: SPEC_FILE;
	bool has_pools;
	char *text;

	/* Rootless engines read it too. If this fails, so does the write, with a message. */
	umask(022);
	if (!args[0])
		mkdir(SPEC_FOLDER, 0755);
	if (options.watch)
		follow(path);
	text = describe_for_cdi();
	publish(path, text);
	has_pools = *text;
	free(text);
	if (!has_pools)
		fail("there is no pool to describe; 'tdmactl check' says why");
	return EXIT_SUCCESS;
}
