// SPDX-License-Identifier: MIT
/* Reading the one-line files of sysfs. */
#include <stdio.h>
#include <string.h>

#include "file.h"
#include "text.h"

struct strbuf first_line(const char *path)
{
	FILE *file = fopen(path, "re");
	struct strbuf line = {};

	if (!file)
		return line;
	if (fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = 0;
	fclose(file);
	return line;
}
