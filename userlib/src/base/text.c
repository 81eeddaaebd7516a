// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

void tdma_copy_as_one_line(char *to, const char *from)
{
	for (const unsigned char *at = (const unsigned char *)from; *at; at++) {
		bool c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

		*to++ = c1_control || *at < ' ' || *at == 0x7f ? '?' : *at;
		at += c1_control;
	}
	*to = '\0';
}

void tdma_copy_as_ascii(char *to, size_t size, const char *from)
{
	const unsigned char *at = (const unsigned char *)from;
	size_t length = 0;

	for (; *at && length + sizeof("\\xNN...") <= size; at++)
		length += snprintf(to + length, size - length,
				   *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x", *at);
	snprintf(to + length, size - length, "%s", *at ? "..." : "");
}

const char *tdma_format_bytes(char *text, uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	unsigned int unit = 0, hundredths;

	while (bytes >> 10 * unit >= 1024)
		unit++;
	/* In integers, so that the locale cannot change the decimal point. */
	hundredths = unit ? (bytes >> 10 * (unit - 1)) * 100 / 1024 : bytes * 100;
	if (hundredths % 10)
		snprintf(text, TDMA_BYTES_SIZE, "%u.%02u %s", hundredths / 100, hundredths % 100,
			 units[unit]);
	else if (hundredths % 100)
		snprintf(text, TDMA_BYTES_SIZE, "%u.%u %s", hundredths / 100, hundredths / 10 % 10,
			 units[unit]);
	else
		snprintf(text, TDMA_BYTES_SIZE, "%u %s", hundredths / 100, units[unit]);
	return text;
}

int tdma_write_all(int fd, const char *text, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, text + done, length - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		done += written < 0 ? 0 : written;
	}
	return 0;
}
