// SPDX-License-Identifier: MIT
/* Reading the short files of sysfs and /proc. */
#include <fcntl.h>
#include <unistd.h>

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
