// SPDX-License-Identifier: MIT
/* What a job's extern step tells its later steps: a number of bytes, or why it failed. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "failure.h"
#include "parse.h"
#include "record.h"

int write_record(const struct job *job, uint64_t bytes, const char *failure)
{
	FILE *file = fopen(job->record, "we");

	if (!file)
		return fail("cannot write %s: %m", job->record);
	if (failure)
		fputs(failure, file);
	else
		fprintf(file, "%" PRIu64, bytes);
	if (fclose(file))
		return fail("cannot write %s: %m", job->record);
	return 0;
}

int read_record(const struct job *job, uint64_t *bytes)
{
	FILE *file = fopen(job->record, "re");
	char text[1024];
	size_t length;

	if (!file)
		return fail("cannot read %s: %m; see slurmd's log", job->record);
	length = fread(text, 1, sizeof(text) - 1, file);
	fclose(file);
	if (!length)
		return fail("%s is empty; see slurmd's log", job->record);
	text[length] = '\0';
	return parse_record(text, bytes);
}

int remove_record(const struct job *job)
{
	if (unlink(job->record) && errno != ENOENT)
		return fail("cannot remove %s: %m", job->record);
	return 0;
}
