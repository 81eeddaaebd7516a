// SPDX-License-Identifier: MIT
/* Reading the files of sysfs and /proc. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "error.h"
#include "file.h"
#include "text.h"

struct strbuf read_text(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct strbuf result = {};
	ssize_t length;

	if (fd < 0)
		return result;
	length = read(fd, result.text, sizeof(result.text) - 1);
	if (length > 0 && result.text[length - 1] == '\n')
		result.text[length - 1] = 0;
	close(fd);
	return result;
}

char *read_whole(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t room = 0;

	if (!file || getdelim(&text, &room, 0, file) < 0 || ferror(file)) {
		free(text);
		text = alloc_or_fail(strdup(""));
	}
	if (file)
		fclose(file);
	return text;
}
