// SPDX-License-Identifier: MIT
/* Parsing the text that the plugin is given. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <tdma/ioctl.h>

#include "failure.h"
#include "parse.h"

/* Returns what follows @prefix and a number, or NULL. One that overflows reads as UINT64_MAX. */
static const char *read_number(const char *text, const char *prefix, uint64_t *number)
{
	char *end;

	if (strncmp(text, prefix, strlen(prefix)) != 0)
		return NULL;
	text += strlen(prefix);
	if (*text < '0' || *text > '9')
		return NULL;
	*number = strtoull(text, &end, 10);
	return end;
}

int parse_argument(const char *word, unsigned int *pool)
{
	uint64_t number;
	const char *rest = read_number(word, "pool=", &number);

	/* Slurm leaves the CR of a CRLF on the last word, or makes a word of it. */
	if (!strcmp(word, "\r"))
		return 0;
	if (!rest || rest[strspn(rest, "\r\n")] || number >= MAX_POOLS)
		return fail("'%s' in plugstack.conf is not pool=NUMBER, from 0 to %d", word,
			    MAX_POOLS - 1);
	*pool = number;
	return 0;
}

static bool is_tdma(const char *entry)
{
	return !strncmp(entry, "tdma", 4) && strchr(":(", entry[4]);
}

/* A node's list is like "gpu:2(IDX:0,3),tdma(CNT:4194304)". A type follows the name: "tdma:a". */
int parse_share(char *list, uint64_t *bytes)
{
	uint64_t sum = 0, count;

	for (const char *entry; (entry = strsep(&list, ","));) {
		const char *rest;

		if (!is_tdma(entry))
			continue;
		rest = read_number(strrchr(entry, '(') ?: "", "(CNT:", &count);
		if (!rest || *rest != ')')
			return fail("'%s' is not a count; give the GRES Flags=CountOnly", entry);
		if (count > MAX_POOL_BYTES - sum)
			return fail("Slurm has allocated more than 2T, which no pool can hold");
		sum += count;
	}
	if (sum && sum < TDMA_GRANULE_SIZE)
		return fail("tdma:%" PRIu64 " is in bytes, and the least is 2M; add a suffix", sum);
	/* Rounding up would give away memory that the scheduler still counts as free. */
	*bytes = sum - sum % TDMA_GRANULE_SIZE;
	return 0;
}

/* A slurmstepd is in JOB/step_NAME/slurm. A folder above JOB may start with its node's name. */
int trim_to_job(char *path)
{
	char *step = NULL;

	for (char *at = path; (at = strstr(at, "/step_")); at++)
		step = at;
	if (!step || step == path)
		return fail("the job has no cgroup; Slurm needs cgroup v2 and proctrack/cgroup");
	*step = '\0';
	return 0;
}

int parse_record(const char *text, uint64_t *bytes)
{
	const char *rest = read_number(text, "", bytes);

	return rest && !*rest && *bytes <= MAX_POOL_BYTES ? 0 : fail("%s", text);
}
