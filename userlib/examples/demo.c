// SPDX-License-Identifier: MIT
/*
 * Two devices use tdma's buffers: QEMU's edu device copies one buffer to another by physical
 * address, and an NVMe disk fills a third through O_DIRECT. Then edu works on a buffer with a name,
 * whose maker has exited. "make demo" runs this in a guest that has both devices.
 *
 *	cc -D_GNU_SOURCE demo.c -o demo -ltdma
 */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tdma/tdma.h>

#include "edu.h"

#define MIB		((size_t)1 << 20)
#define COPY_SIZE	12000		/* spans three pages, which must be contiguous */
#define READ_SIZE	(6 * MIB)
#define FILE_SIZE	(4 * MIB)
#define MOUNT_POINT	"/run/demo"
#define FILE_NAME	MOUNT_POINT "/weights"
#define DISK_RECORD	16		/* each record holds its own offset, in decimal */

static void check(int ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, strerror(-ret));
}

static uint64_t physical(const void *ptr)
{
	uint64_t phys;

	check(tdma_phys_addr(ptr, &phys, NULL), "tdma_phys_addr");
	return phys;
}

static char *allocate(struct tdma_allocator *a, const char *name, size_t size, size_t align)
{
	char *buffer = tdma_alloc(a, size, align);

	if (!buffer)
		errx(1, "%s", tdma_last_error());
	printf("%-7s %7zu bytes at %p, physical %#" PRIx64 ", aligned to %zu KiB\n",
	       name, size, buffer, physical(buffer), align / 1024);
	if (((uintptr_t)buffer | physical(buffer)) % align)
		errx(1, "the %s buffer is not aligned", name);
	return buffer;
}

static unsigned long long counter_mib(const char *name)
{
	char path[64], value[32];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/tdma/tdma0/%s_bytes", name);
	file = fopen(path, "r");
	if (!file || !fgets(value, sizeof(value), file))
		err(1, "%s", path);
	fclose(file);
	return strtoull(value, NULL, 10) / MIB;
}

static void show_pool(const char *when)
{
	printf("sysfs   %s: %llu MiB in all, %llu used, %llu free, %llu quarantined\n", when,
	       counter_mib("total"), counter_mib("used"), counter_mib("free"),
	       counter_mib("quarantined"));
}

static char pattern(size_t offset)
{
	return (char)(1 + offset % 251);
}

static void fill(char *source)
{
	for (size_t i = 0; i < COPY_SIZE; i++)
		source[i] = pattern(i);
}

/* @source has been filled. */
static void copy_by_dma(char *target, const char *source, const char *what)
{
	struct edu edu;

	memset(target, 0, COPY_SIZE);
	check(edu_open(&edu), "the edu device");
	check(edu_copy(&edu, physical(target), physical(source), COPY_SIZE), "DMA");
	edu_close(&edu);

	for (size_t i = 0; i < COPY_SIZE; i++)
		if (target[i] != pattern(i))
			errx(1, "the device's copy is wrong at offset %zu", i);
	printf("edu     copied %s by DMA: all %d bytes match\n", what, COPY_SIZE);
}

static void read_from_disk(char *buffer, const char *disk)
{
	int fd = open(disk, O_RDONLY | O_DIRECT);
	char expected[32];

	if (fd < 0 || read(fd, buffer, READ_SIZE) != READ_SIZE)
		err(1, "%s", disk);
	close(fd);

	for (size_t offset = 0; offset < READ_SIZE; offset += DISK_RECORD) {
		snprintf(expected, sizeof(expected), "%015zu\n", offset);
		if (memcmp(buffer + offset, expected, DISK_RECORD) != 0)
			errx(1, "wrong bytes at offset %zu of %s", offset, disk);
	}
	printf("nvme    read %s with O_DIRECT: all %zu bytes match\n", disk, READ_SIZE);
}

static char *import_file(struct tdma_allocator *a, const char *who, int fd)
{
	char *buffer = a ? tdma_import(a, fd, 0) : NULL;

	if (!buffer)
		errx(1, "%s", tdma_last_error());
	close(fd);
	printf("%-7s process %d has %s at physical %#" PRIx64 "\n", who, getpid(), FILE_NAME,
	       physical(buffer));
	return buffer;
}

static void make_file_and_exit(void)
{
	int fd = open(FILE_NAME, O_RDWR | O_CREAT | O_EXCL, 0600);

	if (fd < 0 || ftruncate(fd, FILE_SIZE))
		err(1, FILE_NAME);
	fill(import_file(tdma_open(NULL), "maker", fd));
	exit(0);
}

static void share_by_name(struct tdma_allocator *a)
{
	char *buffer;
	pid_t maker;
	int status;

	if (mkdir(MOUNT_POINT, 0700) || mount("none", MOUNT_POINT, "tdmafs", 0, "pool=0"))
		err(1, MOUNT_POINT);
	fflush(stdout);
	maker = fork();
	if (!maker)
		make_file_and_exit();
	if (maker < 0 || waitpid(maker, &status, 0) < 0 || status)
		errx(1, "the file's maker failed");
	show_pool("after the maker's exit");

	buffer = import_file(a, "user", open(FILE_NAME, O_RDWR));
	copy_by_dma(buffer + FILE_SIZE - COPY_SIZE, buffer, "the maker's bytes to the file's end");
	check(tdma_free(buffer), "tdma_free");
	if (unlink(FILE_NAME) || umount(MOUNT_POINT) || rmdir(MOUNT_POINT))
		err(1, MOUNT_POINT);
	show_pool("after the file's removal");
}

int main(void)
{
	const char *disk = getenv("TDMA_DISK");
	char *source, *target, *blocks;
	struct tdma_allocator *a;

	if (!disk)
		errx(1, "this needs the devices of the test guest; run \"make demo\"");
	a = tdma_open(NULL);
	if (!a)
		errx(1, "%s", tdma_last_error());
	show_pool("at the start");

	source = allocate(a, "source", COPY_SIZE, 4096);
	target = allocate(a, "target", COPY_SIZE, 65536);
	blocks = allocate(a, "blocks", READ_SIZE, 4 * MIB);
	fill(source);
	copy_by_dma(target, source, "source to target");
	read_from_disk(blocks, disk);
	show_pool("with these buffers");

	check(tdma_free(source), "tdma_free");
	check(tdma_free(target), "tdma_free");
	check(tdma_free(blocks), "tdma_free");
	check(tdma_trim(a), "tdma_trim");
	show_pool("after free and trim");

	share_by_name(a);
	tdma_close(a);
	return 0;
}
