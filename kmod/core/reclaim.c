// SPDX-License-Identifier: GPL-2.0-only
/*
 * Idle granules. A client can write anything to its bitmap at any time, so a
 * bit counts only for a granule that the client owns, and only the atomic
 * clearing of it decides anything. A lie costs the liar its own memory.
 */
#include <linux/vmalloc.h>

#include "compat.h"
#include "core/client.h"
#include "core/reclaim.h"
#include "core/pool.h"
#include "core/trace.h"

size_t tdma_idle_bitmap_size(const struct tdma_pool *pool)
{
	return PAGE_ALIGN(BITS_TO_LONGS(pool->region.granules) * sizeof(long));
}

int tdma_idle_mmap(struct tdma_client *client, struct vm_area_struct *vma)
{
	unsigned long length = vma->vm_end - vma->vm_start, at;
	int err = 0;

	if (length > tdma_idle_bitmap_size(client->pool))
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTCOPY);
	for (at = 0; at < length && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page((void *)client->idle + at));
	return err;
}

bool tdma_idle_marked(const struct tdma_pool *pool, u32 index)
{
	const struct tdma_granule *granule = &pool->granules[index];

	lockdep_assert_held(&pool->lock);

	return granule->state == TDMA_GRANULE_OWNED && test_bit(index, granule->client->idle);
}

/* Taking a pinned or exported granule would free nothing. */
static bool tdma_could_be_freed(struct tdma_pool *pool, u32 index)
{
	if (pool->granules[index].state == TDMA_GRANULE_FREE)
		return true;
	return tdma_idle_marked(pool, index) && !pool->granules[index].exports &&
	       !folio_maybe_dma_pinned(tdma_region_folio(&pool->region, index));
}

static bool tdma_take_if_idle(struct tdma_pool *pool, u32 index)
{
	struct tdma_client *owner = pool->granules[index].client;
	struct tdma_run run = { index, 1 };

	if (pool->granules[index].state == TDMA_GRANULE_FREE)
		return true;
	if (!test_and_clear_bit(index, owner->idle))
		return false;
	trace_tdma_reclaim(owner, &run);
	tdma_run_revoke(owner, run);
	return true;
}

/* Take a run's idle granules. Return the one that stands in the way, or @end if none does. */
u32 tdma_idle_clear_run(struct tdma_pool *pool, u32 first, u32 end)
{
	u32 i;

	for (i = first; i < end; i++)
		if (!tdma_could_be_freed(pool, i))
			return i;
	for (i = first; i < end; i++)
		if (!tdma_take_if_idle(pool, i))
			return i;
	return end;
}
