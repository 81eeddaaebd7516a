// SPDX-License-Identifier: MIT
/*
 * A job's share: the bytes of the GRES "tdma" that slurmctld has allocated to it on a node, in
 * whole granules. Reading the allocation, and not the request, serves every form of request.
 */
#include <errno.h>
#include <inttypes.h>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include "failure.h"
#include "parse.h"
#include "share.h"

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
		return parse_share(info->gres_detail_str[node], bytes);
	}
	return fail("slurmctld does not know job %" PRIu32, job);
}

int fetch_share(uint32_t job, uint32_t node, uint64_t *bytes)
{
	job_info_msg_t *reply;
	int ret;

	if (slurm_load_job(&reply, job, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL))
		return fail("cannot ask slurmctld about the job: %s", slurm_strerror(errno));
	*bytes = 0;
	ret = read_allocation(reply, job, node, bytes);
	slurm_free_job_info_msg(reply);
	return ret;
}
