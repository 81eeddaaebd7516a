/* SPDX-License-Identifier: MIT */
/*
 * A userspace driver for QEMU's "edu" PCI device, for the examples and the selftests. The device
 * moves data by DMA between memory and a small buffer of its own.
 */
#ifndef TDMA_EDU_H
#define TDMA_EDU_H

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/pci_regs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define EDU_PCI_ID	0x11e81234	/* device and vendor ids: the first word of config space */
#define EDU_BAR_SIZE	(1 << 20)
#define EDU_BUFFER	0x40000		/* the device's own buffer, as a DMA address */
#define EDU_MAX_DMA	4032		/* QEMU may abort if a transfer reaches the buffer's end */
#define EDU_PATH_MAX	64

/* The 64-bit registers of BAR 0, by index. */
enum edu_register {
	EDU_DMA_SOURCE = 0x80 / 8,
	EDU_DMA_TARGET,
	EDU_DMA_LENGTH,
	EDU_DMA_COMMAND,
};

#define EDU_DMA_RUN	  1
#define EDU_DMA_TO_MEMORY 2

struct edu {
	volatile uint64_t *registers;
};

static inline int edu_open_file(const char *folder, const char *name, int mode)
{
	char path[2 * EDU_PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return open(path, mode | O_CLOEXEC);
}

static inline bool edu_is_at(const char *folder)
{
	int fd = edu_open_file(folder, "config", O_RDONLY);
	uint32_t id;
	bool found;

	if (fd < 0)
		return false;
	found = read(fd, &id, sizeof(id)) == sizeof(id) && id == EDU_PCI_ID;
	close(fd);
	return found;
}

/* Find the device's folder in sysfs. Returns 0 or -ENODEV. */
static inline int edu_find(char folder[EDU_PATH_MAX])
{
	int ret = -ENODEV;
	glob_t devices;

	if (glob("/sys/bus/pci/devices/*", 0, NULL, &devices))
		return ret;
	for (size_t i = 0; ret && i < devices.gl_pathc; i++) {
		snprintf(folder, EDU_PATH_MAX, "%s", devices.gl_pathv[i]);
		if (edu_is_at(folder))
			ret = 0;
	}
	globfree(&devices);
	return ret;
}

/* Enable MMIO and bus mastering. Configuration space starts at @offset in @fd. */
static inline int edu_enable(int fd, off_t offset)
{
	const uint16_t command = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;

	return pwrite(fd, &command, sizeof(command), offset + PCI_COMMAND) < 0 ? -errno : 0;
}

/* Map the registers, which start at @offset in @fd. */
static inline int edu_map(struct edu *edu, int fd, off_t offset)
{
	edu->registers = mmap(NULL, EDU_BAR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	return edu->registers == MAP_FAILED ? -errno : 0;
}

/* Open the device through sysfs, as root. With no IOMMU, its DMA addresses are physical ones. */
static inline int edu_open(struct edu *edu)
{
	char folder[EDU_PATH_MAX];
	int fd, ret = edu_find(folder);

	edu->registers = NULL;
	if (ret)
		return ret;

	fd = edu_open_file(folder, "config", O_RDWR);
	if (fd < 0)
		return -errno;
	ret = edu_enable(fd, 0);
	close(fd);
	if (ret)
		return ret;

	fd = edu_open_file(folder, "resource0", O_RDWR);
	if (fd < 0)
		return -errno;
	ret = edu_map(edu, fd, 0);
	close(fd);
	return ret;
}

static inline void edu_close(struct edu *edu)
{
	munmap((void *)edu->registers, EDU_BAR_SIZE);
}

/* One 64-bit store, even in a 32-bit program: the device ignores a write to the upper half. */
static inline void edu_write(struct edu *edu, enum edu_register index, uint64_t value)
{
	__atomic_store_n(&edu->registers[index], value, __ATOMIC_RELAXED);
}

/* One transfer of at most EDU_MAX_DMA bytes, which takes the device 100 ms. */
static inline int edu_transfer(struct edu *edu, uint64_t target, uint64_t source, size_t length,
			       uint64_t direction)
{
	/* The barriers order the CPU's accesses to the buffers before and after the DMA. */
	__sync_synchronize();
	edu_write(edu, EDU_DMA_SOURCE, source);
	edu_write(edu, EDU_DMA_TARGET, target);
	edu_write(edu, EDU_DMA_LENGTH, length);
	edu_write(edu, EDU_DMA_COMMAND, EDU_DMA_RUN | direction);

	for (int ms = 0; edu->registers[EDU_DMA_COMMAND] & EDU_DMA_RUN; ms++) {
		if (ms == 10000)
			return -ETIMEDOUT;
		usleep(1000);
	}
	__sync_synchronize();
	return 0;
}

/* Have the device copy @length bytes between two of its DMA addresses. */
static inline int edu_copy(struct edu *edu, uint64_t target, uint64_t source, size_t length)
{
	int ret = 0;

	for (size_t done = 0; !ret && done < length; done += EDU_MAX_DMA) {
		size_t part = length - done < EDU_MAX_DMA ? length - done : EDU_MAX_DMA;

		ret = edu_transfer(edu, EDU_BUFFER, source + done, part, 0);
		if (!ret)
			ret = edu_transfer(edu, target + done, EDU_BUFFER, part, EDU_DMA_TO_MEMORY);
	}
	return ret;
}

#endif /* TDMA_EDU_H */
