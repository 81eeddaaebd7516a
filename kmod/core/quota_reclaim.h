/* SPDX-License-Identifier: GPL-2.0-only */
/* Taking back the idle granules that count against a quota. */
#ifndef TDMA_QUOTA_RECLAIM_H
#define TDMA_QUOTA_RECLAIM_H

#include "core/account.h"

/* This needs the lock of the account's pool, and drops it meanwhile. */
bool tdma_quota_reclaim(struct tdma_account *account, u64 count, u32 credit);

#endif /* TDMA_QUOTA_RECLAIM_H */
