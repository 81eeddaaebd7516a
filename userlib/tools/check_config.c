// SPDX-License-Identifier: MIT
/* tdmactl check: is the machine as its configuration file says? */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "check_config.h"
#include "finding.h"
#include "options.h"
#include "plan.h"

static void report_steps(const struct plan *plan)
{
	bool differs = false;

	for_each_step(step, plan) {
		if (options.pool != ALL_POOLS && step->pool != (uint64_t)options.pool)
			continue;
		differs = true;
		if (step->kind == STEP_EXTRA)
			report_check(VERDICT_WARNING, "config", step->fix, DEFAULT_CONFIG ": %s",
				     step->text);
		else
			report_check(VERDICT_WARNING, "config",
				     step->kind == STEP_CONFLICT ? step->fix : "sudo tdmactl apply",
				     DEFAULT_CONFIG ":%u is not applied: %s", step->entry->line,
				     step->text);
	}
	if (!differs)
		report_check(VERDICT_OK, "config", NULL, DEFAULT_CONFIG " is applied");
}

void check_config(void)
{
	struct plan plan;
	char *mistake;

	if (access(DEFAULT_CONFIG, F_OK))
		return;
	mistake = make_plan(&plan, DEFAULT_CONFIG);
	if (mistake)
		report_check(VERDICT_WARNING, "config", "sudoedit " DEFAULT_CONFIG, "%s", mistake);
	else
		report_steps(&plan);
	free(mistake);
	free_plan(&plan);
}
