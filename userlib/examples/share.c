// SPDX-License-Identifier: MIT
/*
 * "share FILE TEXT" leaves TEXT in a new buffer with the name FILE, on a mount of tdmafs. "share
 * FILE" prints it, from another process and at any later time.
 * cc share.c $(pkg-config --cflags --libs libtdma)
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <tdma/tdma.h>

#define SIZE (4 << 20)

int main(int argc, char **argv)
{
	bool makes = argc == 3;
	struct tdma_allocator *a;
	char *buffer;
	size_t size;
	int fd;

	if (argc != 2 && !makes)
		errx(2, "usage: share FILE [TEXT]");
	fd = open(argv[1], makes ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY, 0640);
	if (fd < 0 || (makes && ftruncate(fd, SIZE)))
		err(1, "%s", argv[1]);

	a = tdma_open(NULL);
	buffer = a ? tdma_import(a, fd, 0) : NULL;
	if (!buffer)
		errx(1, "%s", tdma_last_error());
	close(fd);

	size = tdma_requested_size(buffer);
	if (makes)
		snprintf(buffer, size, "%s", argv[2]);
	else
		printf("%zu bytes: %.*s\n", size, size < 80 ? (int)size : 80, buffer);

	tdma_free(buffer);
	tdma_close(a);
	return 0;
}
