// SPDX-License-Identifier: MIT
/*
 * Allocate two 2 MiB granules directly from the module, without the library.
 * cc raw.c $(pkg-config --cflags libtdma)
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <tdma/ioctl.h>

int main(void)
{
	struct tdma_ioc_alloc run = { .size = sizeof(run), .length = 2 * TDMA_GRANULE_SIZE };
	int fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC);
	char *memory;

	if (fd < 0 || ioctl(fd, TDMA_IOC_ALLOC, &run))
		err(1, "/dev/tdma0");
	memory = mmap(NULL, run.length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, run.out_offset);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	printf("%llu bytes, and the last is %d\n", run.length, memory[run.length - 1]);
	return 0;	/* which frees them */
}
