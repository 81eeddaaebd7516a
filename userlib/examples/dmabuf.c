// SPDX-License-Identifier: MIT
/*
 * Export a buffer as a read-only dma-buf, and pass it over a socket to another process, which
 * reads it after the exporter has freed it. A driver's import ioctl takes the same descriptor.
 * cc dmabuf.c $(pkg-config --cflags --libs libtdma)
 */
#include <err.h>
#include <linux/dma-buf.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tdma/tdma.h>

/* Send @fd, or receive one if it is negative. */
static int pass_fd(int channel, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	if ((fd < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0)) != 1)
		errx(1, "no descriptor was passed");
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void export(int channel)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = a ? tdma_alloc_flags(a, 4096, 0, TDMA_ALLOC_EXCLUSIVE) : NULL;
	int fd, ret;

	if (!buffer)
		errx(1, "%s", tdma_last_error());
	snprintf(buffer, 4096, "carried by a dma-buf");
	ret = tdma_export(buffer, TDMA_EXPORT_READ_ONLY, &fd);
	if (ret)
		errx(1, "tdma_export: %s", strerror(-ret));

	/* The dma-buf has its own reference to the memory, so the buffer can be freed. */
	tdma_free(buffer);
	tdma_close(a);
	close(pass_fd(channel, fd));
}

/* This side needs neither libtdma nor access to the pool. */
static void import(int channel)
{
	struct dma_buf_sync start = { DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ };
	struct dma_buf_sync end = { DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ };
	int fd = pass_fd(channel, -1);
	size_t size = lseek(fd, 0, SEEK_END);
	char *view = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (view == MAP_FAILED || ioctl(fd, DMA_BUF_IOCTL_SYNC, &start))
		err(1, "cannot read the dma-buf");
	printf("in a dma-buf of %zu bytes: %.64s\n", size, view);
	if (ioctl(fd, DMA_BUF_IOCTL_SYNC, &end))
		err(1, "DMA_BUF_IOCTL_SYNC");
	munmap(view, size);
	close(fd);
}

int main(void)
{
	int ends[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		err(1, "socketpair");
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		export(ends[1]);
		return 0;
	}
	close(ends[1]);
	waitpid(child, NULL, 0);
	import(ends[0]);
	return 0;
}
