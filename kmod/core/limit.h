/* SPDX-License-Identifier: GPL-2.0-only */
/* A counter with a ceiling, for a mount's granules and for its inodes. */
#ifndef TDMA_LIMIT_H
#define TDMA_LIMIT_H

#include <linux/spinlock.h>

/**
 * struct tdma_limit - How much of something is in use, and how much may be.
 * @lock: protects both numbers
 * @used: at most @max, if that is set
 * @max: or 0 for no limit
 */
struct tdma_limit {
	spinlock_t lock; /* nests inside any other */
	u64 used;
	u64 max;
};

static inline void tdma_limit_init(struct tdma_limit *limit, u64 max)
{
	spin_lock_init(&limit->lock);
	limit->used = 0;
	limit->max = max;
}

static inline int tdma_limit_charge(struct tdma_limit *limit, u64 count)
{
	int err = 0;

	spin_lock(&limit->lock);
	if (limit->max && count > limit->max - limit->used)
		err = -ENOSPC;
	else
		limit->used += count;
	spin_unlock(&limit->lock);
	return err;
}

static inline void tdma_limit_uncharge(struct tdma_limit *limit, u64 count)
{
	spin_lock(&limit->lock);
	limit->used -= count;
	spin_unlock(&limit->lock);
}

/* Returns false, and changes nothing, if more than @max is in use. */
static inline bool tdma_limit_set(struct tdma_limit *limit, u64 max)
{
	bool fits;

	spin_lock(&limit->lock);
	fits = !max || limit->used <= max;
	if (fits)
		limit->max = max;
	spin_unlock(&limit->lock);
	return fits;
}

static inline void tdma_limit_read(struct tdma_limit *limit, u64 *used, u64 *max)
{
	spin_lock(&limit->lock);
	*used = limit->used;
	*max = limit->max;
	spin_unlock(&limit->lock);
}

#endif /* TDMA_LIMIT_H */
