// SPDX-License-Identifier: GPL-2.0-only
/* Answering whoever asked for a pool, or for a change to one. */
#include <linux/kernel.h>
#include <linux/sched/signal.h>

#include "mem/spec.h"

void tdma_spec_explain(const struct tdma_spec *spec, const char *format, ...)
{
	struct tdma_report *report = spec->report;
	va_list args;
	struct va_format text = { format, &args };

	va_start(args, format);
	if (report)
		snprintf(report->message, sizeof(report->message), "%pV", &text);
	else
		pr_err("pool %u: %pV\n", spec->id, &text);
	va_end(args);
}

void tdma_spec_progress(const struct tdma_spec *spec, u32 granules)
{
	if (spec->report)
		WRITE_ONCE(spec->report->granules, granules);
}

/* Programs that load modules do not expect EINTR, so only a kill ends a load. */
bool tdma_spec_interrupted(const struct tdma_spec *spec)
{
	cond_resched();
	return spec->report ? signal_pending(current) : fatal_signal_pending(current);
}
