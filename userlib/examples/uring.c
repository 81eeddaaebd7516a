// SPDX-License-Identifier: MIT
/*
 * Print the first 2 MiB of a file or disk, read through io_uring with O_DIRECT. All the allocator's
 * memory (its reserve) is registered as one fixed buffer. On a kernel that refuses that, each read
 * pins its own pages.
 * cc -D_GNU_SOURCE uring.c $(pkg-config --cflags --libs libtdma liburing)
 */
#include <err.h>
#include <liburing.h>
#include <stdio.h>
#include <string.h>

#include <tdma/tdma.h>

#define READ_SIZE (2 << 20)

static int check(int ret, const char *what)
{
	if (ret < 0)
		errx(1, "%s: %s", what, strerror(-ret));
	return ret;
}

/* Register the reserve that contains @buffer as fixed buffer 0. Returns false if unsupported. */
static bool register_reserve(struct io_uring *ring, const void *buffer)
{
	struct tdma_grant reserve;
	int ret;

	check(tdma_find_grant(buffer, &reserve), "tdma_find_grant");
	ret = io_uring_register_buffers(ring, &(struct iovec){ reserve.base, reserve.length }, 1);
	if (ret == -EOPNOTSUPP) {
		warnx("this kernel takes no file-backed fixed buffer; using a plain read");
		return false;
	}
	check(ret, "io_uring_register_buffers");
	return true;
}

int main(int argc, char **argv)
{
	struct tdma_options options = { sizeof(options), .reserve = 4 << 20 };
	struct tdma_allocator *a;
	struct io_uring_cqe *done;
	struct io_uring ring;
	char *buffer;
	int fd;

	if (argc != 2)
		errx(2, "give a file or a disk to read");
	fd = open(argv[1], O_RDONLY | O_DIRECT);
	if (fd < 0)
		err(1, "%s", argv[1]);

	/* O_DIRECT needs a buffer that is aligned to the disk's block size. */
	a = tdma_open(&options);
	buffer = a ? tdma_alloc(a, READ_SIZE, 4096) : NULL;
	if (!buffer)
		errx(1, "%s", tdma_last_error());

	check(io_uring_queue_init(1, &ring, 0), "io_uring_queue_init");
	if (register_reserve(&ring, buffer))
		io_uring_prep_read_fixed(io_uring_get_sqe(&ring), fd, buffer, READ_SIZE, 0, 0);
	else
		io_uring_prep_read(io_uring_get_sqe(&ring), fd, buffer, READ_SIZE, 0);
	check(io_uring_submit(&ring), "io_uring_submit");
	check(io_uring_wait_cqe(&ring, &done), "io_uring_wait_cqe");
	fwrite(buffer, 1, check(done->res, argv[1]), stdout);
	if (fflush(stdout) || ferror(stdout))
		err(1, "standard output");

	io_uring_queue_exit(&ring);
	tdma_free(buffer);
	tdma_close(a);
	return 0;
}
