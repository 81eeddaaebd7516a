/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading and writing small text files, such as those of /proc and /sys. */
#ifndef SELFTESTS_FILES_H
#define SELFTESTS_FILES_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first 64 KiB of @fd, as a string that the next call of text_of() or text_at() overwrites. */
static inline const char *text_of(int fd)
{
	static char text[1 << 16];
	size_t length = 0;
	ssize_t got;

	/* /proc returns a page at a time. */
	while ((got = pread(fd, text + length, sizeof(text) - 1 - length, length)) > 0)
		length += got;
	text[length] = '\0';
	return text;
}

/* The same for a path. A file that cannot be opened reads as empty. */
static inline const char *text_at(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *text = text_of(fd);

	close(fd);
	return text;
}

/* The number that follows @label in a file, or -1 if there is no such file or label. */
static inline int64_t number_in(const char *path, const char *label)
{
	const char *at = strstr(text_at(path), label);

	return at && *at ? strtoll(at + strlen(label), NULL, 10) : -1;
}

static inline size_t occurrences(const char *text, const char *words)
{
	size_t count = 0;

	for (text = strstr(text, words); text; text = strstr(text + 1, words))
		count++;
	return count;
}

/* The path of the file @name in this program's folder. The next call overwrites it. */
static inline const char *path_beside_program(const char *name)
{
	static char path[2 * PATH_MAX];
	char folder[PATH_MAX];

	if (!realpath("/proc/self/exe", folder))
		return name;
	*strrchr(folder, '/') = '\0';
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

/* A path that opens the same file as @fd. The next call overwrites it. */
static inline const char *path_of_fd(int fd)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

/* Write up to 255 bytes to a file that exists, in one call. Returns 0 or a negative errno. */
__attribute__((format(printf, 2, 3)))
static inline int write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), length, err = -E2BIG;
	char text[256];
	va_list args;

	if (fd < 0)
		return -errno;
	va_start(args, format);
	length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (length < (int)sizeof(text))
		err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

#endif /* SELFTESTS_FILES_H */
