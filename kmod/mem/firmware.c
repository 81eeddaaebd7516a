// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's memory map calls two things "reserved": RAM that memmap= set aside,
 * and ranges that firmware uses. Only firmware's original map tells them apart.
 * Newer kernels export e820__mapped_raw_any() to KVM alone, so read it from sysfs.
 */
#include <linux/fs.h>
#include <linux/string.h>

#include "mem/firmware.h"

#define TDMA_FIELD_SIZE	32

static int tdma_read_field(unsigned int entry, const char *name, char text[TDMA_FIELD_SIZE])
{
	struct file *file;
	char path[48];
	loff_t at = 0;
	ssize_t length;

	snprintf(path, sizeof(path), "/sys/firmware/memmap/%u/%s", entry, name);
	file = filp_open(path, O_RDONLY, 0);
	if (IS_ERR(file))
		return PTR_ERR(file);
	length = kernel_read(file, text, TDMA_FIELD_SIZE - 1, &at);
	filp_close(file, NULL);
	if (length < 0)
		return length;
	text[length] = '\0';
	return 0;
}

static int tdma_read_address(unsigned int entry, const char *name, u64 *address)
{
	char text[TDMA_FIELD_SIZE];

	return tdma_read_field(entry, name, text) ?: kstrtou64(text, 16, address);
}

/*
 * Return 0 if all from @first to @last is RAM, -ERANGE if not, or the error from
 * reading the map. The kernel has merged neighbouring entries of one type.
 */
int tdma_firmware_check_ram(u64 first, u64 last)
{
	char type[TDMA_FIELD_SIZE];
	unsigned int entry;
	u64 start, end;
	int err;

	for (entry = 0; ; entry++) {
		err = tdma_read_address(entry, "start", &start) ?:
		      tdma_read_address(entry, "end", &end) ?:
		      tdma_read_field(entry, "type", type);
		if (err)
			return err == -ENOENT && entry ? -ERANGE : err;
		if (start <= first && last <= end)
			return sysfs_streq(type, "System RAM") ? 0 : -ERANGE;
	}
}
