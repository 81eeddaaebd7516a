/* SPDX-License-Identifier: MIT */
/* Creating, resizing or destroying a pool, with progress on a terminal, until a signal comes. */
#ifndef TDMACTL_LONG_CALL_H
#define TDMACTL_LONG_CALL_H

#include "record.h"
#include "settings.h"

struct outcome {
	int err;		/* 0 or the kernel's negative errno */
	const char *cause;	/* NULL, or one line; the next call overwrites it */
	struct record pool;	/* [POOL], [TOTAL_BYTES, SIZE_BYTES], as they are afterwards */
};

/* Sends those of @settings that @command takes. */
struct outcome long_call(enum tdma_cmd command, const struct settings *settings);

/* Whether a signal asked the program to end during a call. It should, once it has reported. */
bool was_interrupted(void);
void die_if_interrupted(void);

#endif /* TDMACTL_LONG_CALL_H */
