/* SPDX-License-Identifier: GPL-2.0-only */
/* The tracepoints. Offsets are into the pool: a trace never shows a physical address. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM tdma

#if !defined(TDMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define TDMA_TRACE_H

#include <linux/tracepoint.h>

#include "core/alloc.h"
#include "core/client.h"
#include "core/pool.h"

DECLARE_EVENT_CLASS(tdma_run_class,
	TP_PROTO(const struct tdma_client *client, const struct tdma_run *run),
	TP_ARGS(client, run),

	TP_STRUCT__entry(
		__field(u32, pool)
		__field(u32, client)
		__field(u64, offset)
		__field(u64, length)
	),

	TP_fast_assign(
		__entry->pool = client->pool->id;
		__entry->client = client->id;
		__entry->offset = tdma_bytes(run->first);
		__entry->length = tdma_bytes(run->count);
	),

	TP_printk("pool=%u client=%u offset=%llu length=%llu",
		  __entry->pool, __entry->client, __entry->offset, __entry->length)
);

DEFINE_EVENT(tdma_run_class, tdma_alloc,
	TP_PROTO(const struct tdma_client *client, const struct tdma_run *run),
	TP_ARGS(client, run)
);

/* By ioctl, close or reclaim alike, so that a client's allocations and frees balance. */
DEFINE_EVENT(tdma_run_class, tdma_free,
	TP_PROTO(const struct tdma_client *client, const struct tdma_run *run),
	TP_ARGS(client, run)
);

/* The client is the one that loses an idle granule; the current task is the one that asks. */
DEFINE_EVENT(tdma_run_class, tdma_reclaim,
	TP_PROTO(const struct tdma_client *client, const struct tdma_run *run),
	TP_ARGS(client, run)
);

TRACE_EVENT(tdma_alloc_failed,
	TP_PROTO(const struct tdma_client *client, const struct tdma_request *request, int error),
	TP_ARGS(client, request, error),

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
		__entry->pool = client->pool->id;
		__entry->client = client->id;
		__entry->length = tdma_bytes(request->count);
		__entry->align = tdma_bytes(request->align);
		__entry->free = tdma_bytes(client->pool->count[TDMA_GRANULE_FREE]);
		__entry->largest_free = tdma_bytes(tdma_buddy_longest(&client->pool->buddy));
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
