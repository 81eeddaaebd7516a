// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "arena/ledger.h"

void tdma_ledger_add_fenced(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	ledger->fenced_bytes += bytes;
}

void tdma_ledger_remove_fenced(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	tdma_assert(bytes <= ledger->fenced_bytes);
	ledger->fenced_bytes -= bytes;
}

static void add_to_tally(struct tdma_tally *tally, size_t amount)
{
	tally->added += amount;
	tally->peak = max_size(tally->peak, tally->added - tally->removed);
}

void tdma_ledger_add_grant(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	add_to_tally(&ledger->grants, 1);
	add_to_tally(&ledger->granted_bytes, bytes);
}

void tdma_ledger_remove_grant(struct tdma_ledger *ledger, size_t bytes)
{
	tdma_assert_held(&ledger->lock);
	ledger->grants.removed++;
	ledger->granted_bytes.removed += bytes;
}

void tdma_ledger_set_limit(struct tdma_ledger *ledger, size_t limit)
{
	tdma_assert_held(&ledger->lock);
	ledger->limit = limit ?: SIZE_MAX;
}

void tdma_ledger_clear_stats(struct tdma_ledger *ledger)
{
	tdma_assert_held(&ledger->lock);
	ledger->allocations = 0;
	ledger->largest_allocation = 0;
	ledger->peak_bytes = ledger->allocated_bytes;
	ledger->grants.peak = ledger->grants.added - ledger->grants.removed;
	ledger->granted_bytes.peak = ledger->granted_bytes.added - ledger->granted_bytes.removed;
}

void tdma_ledger_reset(struct tdma_ledger *ledger, size_t limit, bool limit_counts_fenced)
{
	tdma_assert(!ledger->allocated_bytes && !ledger->fenced_bytes);
	tdma_assert(!ledger->bookkeeping_bytes);
	ledger->grants = (struct tdma_tally){};
	ledger->granted_bytes = (struct tdma_tally){};
	tdma_ledger_clear_stats(ledger);
	tdma_ledger_set_limit(ledger, limit);
	ledger->limit_counts_fenced = limit_counts_fenced;
	ledger->damage[0] = '\0';
}

void *tdma_ledger_malloc(struct tdma_ledger *ledger, size_t size, size_t align)
{
	void *ptr = align == CACHE_LINE ? aligned_alloc(align, size) : malloc(size);

	tdma_assert_held(&ledger->lock);
	if (ptr)
		ledger->bookkeeping_bytes += size;
	return ptr;
}

void tdma_ledger_free(struct tdma_ledger *ledger, void *ptr, size_t size)
{
	tdma_assert_held(&ledger->lock);
	if (ptr)
		ledger->bookkeeping_bytes -= size;
	free(ptr);
}

void tdma_note_damage(struct tdma_ledger *ledger, const char *fmt, ...)
{
	va_list args;

	tdma_assert_held(&ledger->lock);
	if (ledger->damage[0])
		return;
	va_start(args, fmt);
	vsnprintf(ledger->damage, sizeof(ledger->damage), fmt, args);
	va_end(args);
}
