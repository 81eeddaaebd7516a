// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: allocate MIB [SECONDS [FILE]]
 *
 * A job for the schedulers' tests. It fills a buffer, or a new FILE on tdmafs, says so, and holds
 * it for a while.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tdma/tdma.h>

static void *import_new_file(struct tdma_allocator *a, const char *path, size_t size)
{
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (fd < 0 || ftruncate(fd, (off_t)size))
		err(1, "%s", path);
	return tdma_import(a, fd, 0);
}

int main(int argc, char **argv)
{
	size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0;
	struct tdma_allocator *a = tdma_open(NULL);
	void *buffer = NULL;

	if (!size)
		errx(2, "usage: allocate MIB [SECONDS [FILE]]");
	if (a)
		buffer = argc > 3 ? import_new_file(a, argv[3], size) : tdma_alloc(a, size, 0);
	if (!buffer)
		errx(1, "%s", tdma_last_error());
	memset(buffer, 1, size);
	printf("served %zu MiB from %s\n", size >> 20, tdma_device(a));
	fflush(stdout);
	sleep(argc > 2 ? strtoul(argv[2], NULL, 10) : 0);
	return 0;
}
