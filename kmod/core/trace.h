/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tracepoints. The field "client" is the holder's id. Offsets are into the pool,
 * so a trace never shows a physical address.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM tdma

#if !defined(TDMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define TDMA_TRACE_H

#include <linux/tracepoint.h>

#include "core/holder.h"
#include "core/request.h"

DECLARE_EVENT_CLASS(tdma_run_class,
	TP_PROTO(const struct tdma_holder *holder, const struct tdma_run *run),
	TP_ARGS(holder, run),

	TP_STRUCT__entry(
		__field(u32, pool)
		__field(u32, client)
		__field(u64, offset)
		__field(u64, length)
	),

	TP_fast_assign(
		__entry->pool = holder->pool->id;
		__entry->client = holder->id;
		__entry->offset = tdma_bytes(run->first);
		__entry->length = tdma_bytes(run->count);
	),

	TP_printk("pool=%u client=%u offset=%llu length=%llu",
		  __entry->pool, __entry->client, __entry->offset, __entry->length)
);

DEFINE_EVENT(tdma_run_class, tdma_alloc,
	TP_PROTO(const struct tdma_holder *holder, const struct tdma_run *run),
	TP_ARGS(holder, run)
);

/* Fires for an ioctl, a close and a reclaim, so that a holder's allocations and frees balance. */
DEFINE_EVENT(tdma_run_class, tdma_free,
	TP_PROTO(const struct tdma_holder *holder, const struct tdma_run *run),
	TP_ARGS(holder, run)
);

/* The holder loses an idle granule to an allocation by the current task. */
DEFINE_EVENT(tdma_run_class, tdma_reclaim,
	TP_PROTO(const struct tdma_holder *holder, const struct tdma_run *run),
	TP_ARGS(holder, run)
);

TRACE_EVENT(tdma_alloc_failed,
	TP_PROTO(const struct tdma_holder *holder, const struct tdma_request *request, int error),
	TP_ARGS(holder, request, error),

	TP_STRUCT__entry(
		__field(u32, pool)
		__field(u32, client)
		__field(u64, length)
		__field(u64, align)
		__field(u64, free)
		__field(u64, largest_free)
		__field(int, error)
	),

	TP_fast_assign(
		__entry->pool = holder->pool->id;
		__entry->client = holder->id;
		__entry->length = tdma_bytes(request->count);
		__entry->align = tdma_bytes(request->align);
		__entry->free = tdma_bytes(holder->pool->count[TDMA_GRANULE_FREE]);
		__entry->largest_free = tdma_bytes(tdma_buddy_longest(&holder->pool->buddy));
		__entry->error = -error;
	),

	TP_printk("pool=%u client=%u length=%llu align=%llu free=%llu largest_free=%llu error=%s",
		  __entry->pool, __entry->client, __entry->length, __entry->align, __entry->free,
		  __entry->largest_free,
		  __print_symbolic(__entry->error, { ENOMEM, "ENOMEM" }, { ENOSPC, "ENOSPC" },
				   { EDQUOT, "EDQUOT" }, { EBUSY, "EBUSY" }))
);

#endif /* TDMA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
