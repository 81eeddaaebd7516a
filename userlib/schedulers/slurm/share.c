// SPDX-License-Identifier: MIT
/*
 * A job's share: the bytes of the GRES "tdma" that slurmctld has allocated to it on a node, in
 * whole granules. Reading the allocation, and not the request, serves every form of request.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <tdma/ioctl.h>

#include "failure.h"
#include "share.h"

static bool is_tdma(const char *entry)
{
	return !strncmp(entry, "tdma", 4) && strchr(":(", entry[4]);
}

/* A node's list is like "gpu:2(IDX:0,3),tdma(CNT:4194304)". A type follows the name: "tdma:a". */
static int add_up(char *list, uint64_t *bytes)
{
	char *entry;

	while ((entry = strsep(&list, ","))) {
		const char *details = strrchr(entry, '(');
		uint64_t count;

		if (!is_tdma(entry))
			continue;
		if (!details || sscanf(details, "(CNT:%" SCNu64, &count) != 1)
			return fail("'%s' is not a count; give the GRES Flags=CountOnly", entry);
		*bytes += count;
	}
	return 0;
}

static int read_allocation(const job_info_msg_t *reply, uint32_t job, uint32_t node,
			   uint64_t *bytes)
{
	/* For an array or a heterogeneous job, the reply has the other members too. */
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const slurm_job_info_t *info = &reply->job_array[i];

		if (info->job_id != job)
			continue;
		/* A job with no GRES has no lists. */
		if (node >= info->gres_detail_cnt)
			return 0;
		return add_up(info->gres_detail_str[node], bytes);
	}
	return fail("slurmctld does not know job %" PRIu32, job);
}

int fetch_share(uint32_t job, uint32_t node, uint64_t *bytes)
{
	uint64_t allocated = 0;
	job_info_msg_t *reply;
	int ret;

	if (slurm_load_job(&reply, job, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL))
		return fail("cannot ask slurmctld about the job: %s", slurm_strerror(errno));
	ret = read_allocation(reply, job, node, &allocated);
	slurm_free_job_info_msg(reply);
	if (ret)
		return ret;

	if (allocated && allocated < TDMA_GRANULE_SIZE)
		return fail("tdma:%" PRIu64 " is in bytes, and the least is 2M; add a suffix",
			    allocated);
	/* Rounding up would give away memory that the scheduler still counts as free. */
	*bytes = allocated - allocated % TDMA_GRANULE_SIZE;
	return 0;
}
