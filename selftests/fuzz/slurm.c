// SPDX-License-Identifier: GPL-2.0-only
/* The Slurm plugin's parsers, against regular expressions and wider arithmetic. */
#include <regex.h>

#include "../../userlib/schedulers/slurm/failure.h"
#include "../../userlib/schedulers/slurm/parse.h"
#include "fuzz.h"

#define GRANULE	(2 << 20)

static regex_t argument, tdma_entry, count, record;

/* Whether @text matches. If so, *@number is the first group, or at least 2^64 if that is. */
static bool matches(const regex_t *pattern, const char *text, __uint128_t *number)
{
	regmatch_t groups[2];

	if (regexec(pattern, text, 2, groups, 0))
		return false;
	*number = 0;
	for (regoff_t i = groups[1].rm_so; i < groups[1].rm_eo && !(*number >> 64); i++)
		*number = *number * 10 + (text[i] - '0');
	return true;
}

static void check_argument(const char *word)
{
	__uint128_t wanted;
	unsigned int pool = 77;
	int ret = parse_argument(word, &pool);

	if (matches(&argument, word, &wanted) && wanted < 32)
		assert(!ret && pool == wanted);
	else
		assert(pool == 77 && !ret == !strcmp(word, "\r"));
}

static void check_share(const char *list)
{
	char *copy = strdup(list), *entries = strdup(list), *rest = entries;
	__uint128_t sum = 0, number = 0;
	uint64_t bytes = 77;
	bool valid = true;
	int ret = parse_share(copy, &bytes);

	for (const char *entry; valid && (entry = strsep(&rest, ","));) {
		if (regexec(&tdma_entry, entry, 0, NULL, 0))
			continue;
		valid = matches(&count, entry, &number);
		sum += number;
	}
	if (valid && sum <= 2ULL << 40 && (!sum || sum >= GRANULE))
		assert(!ret && bytes == sum / GRANULE * GRANULE);
	else
		assert(ret && bytes == 77 && *last_failure());
	free(entries);
	free(copy);
}

/* Whatever the folders above a job are called, the quota goes on the job. */
static void check_cgroup(const char *text)
{
	char *job = format("/%s/job_7", text), *step = format("%s/step_extern/slurm\n", job);
	char *copy = strdup(text);

	assert(!trim_to_job(step) && !strcmp(step, job));
	if (!trim_to_job(copy))
		assert(*copy && !strncmp(text + strlen(copy), "/step_", 6));
	free(copy);
	free(step);
	free(job);
}

static void check_record(const char *text)
{
	__uint128_t wanted;
	uint64_t bytes;
	int ret = parse_record(text, &bytes);

	if (matches(&record, text, &wanted) && wanted <= 2ULL << 40)
		assert(!ret && bytes == wanted);
	else
		assert(ret && !strncmp(last_failure(), text, 1000));
}

static void check_all(const char *text)
{
	check_argument(text);
	check_share(text);
	check_cgroup(text);
	check_record(text);
}

/* Every run starts with both sides of each limit, and with input that is easy to get wrong. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const char * const examples[] = {
		"pool=31\r", "pool=32", "pool=-1", "gpu:2(IDX:0,3),tdma:a(CNT:5242880)",
		"tdma(CNT:2097151)", "tdma(CNT:2199023255552)", "tdma(CNT:2199023255553)",
		"tdma(CNT:18446744073709551615),tdma:a(CNT:4194305)", "tdma(CNT:-2097152)",
		"tdma(CNT:4194304K)", "system.slice/step_1_slurmstepd.scope", "/step_0", "-1",
	};
	uint64_t bytes;

	assert(!regcomp(&argument, "^pool=([0-9]+)[\r\n]*$", REG_EXTENDED));
	assert(!regcomp(&tdma_entry, "^tdma([:(]|$)", REG_EXTENDED | REG_NOSUB));
	assert(!regcomp(&count, "\\(CNT:([0-9]+)\\)[^(]*$", REG_EXTENDED));
	assert(!regcomp(&record, "^([0-9]+)$", REG_EXTENDED));
	assert(!parse_share(NULL, &bytes) && !bytes);
	for (size_t i = 0; i < sizeof(examples) / sizeof(*examples); i++)
		check_all(examples[i]);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	char *text = next_string(&(struct input){ data, length });

	check_all(text);
	free(text);
	return 0;
}
