/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls with exactly one invalid argument. Each must get its own errno, and change nothing. */
#ifndef SELFTESTS_MODEL_INVALID_H
#define SELFTESTS_MODEL_INVALID_H

#include "worker.h"

struct call {
	unsigned long command;
	union {
		struct tdma_ioc_free range;	/* also for an export, and for any size and flags */
		struct tdma_ioc_alloc alloc;
		struct tdma_ioc_phys phys;
		struct tdma_ioc_info info;
		unsigned char bytes[256];
	};
};

static uint64_t pick_bit(unsigned int from, unsigned int below)
{
	return 1ULL << (from + pick(below - from));
}

/* Corrupt the size, flags or command, which every ioctl has. Returns the expected error. */
static int corrupt_head(struct call *call)
{
	switch (pick(5)) {
	case 0:
		call->range.size = pick(oldest_size(call->command, call->range.size));
		return -EINVAL;
	case 1:
		call->bytes[call->range.size + pick(64)] = 1 + pick(255);
		call->range.size += 64;
		return -E2BIG;
	case 2:
		call->range.size |= pick_bit(13, 32);
		return -E2BIG;
	case 3:
		call->range.flags |= pick_bit(8, 32);
		return -EOPNOTSUPP;
	default:
		/* The kernel itself answers a few commands of other types. */
		call->command |= pick(2) ? pick_bit(5, 8) : pick_bit(16, 32);
		return -ENOTTY;
	}
}

static int corrupt_range(int client, __u64 *offset, __u64 *length)
{
	switch (pick(6)) {
	case 0:
		*offset += 1 + pick(GRANULE - 1);
		return -EINVAL;
	case 1:
		*length -= 1 + pick(GRANULE - 1);
		return -EINVAL;
	case 2:
		*length = 0;
		return -EINVAL;
	case 3:
		*length = clients[client].info.out_length - *offset + GRANULE;
		return -EINVAL;
	case 4:
		/* Truncated to 32 bits, as bytes or as granules, it would be valid again. */
		*(pick(2) ? offset : length) += pick_bit(42, 64);
		return -EINVAL;
	default:
		*offset = -*length;
		return -EOVERFLOW;
	}
}

static int corrupt_alloc(int client, struct tdma_ioc_alloc *alloc)
{
	switch (pick(6)) {
	case 0:
		alloc->pad = pick_bit(0, 32);
		return -EOPNOTSUPP;
	case 1:
		alloc->align = 3 * pick_bit(0, 63);
		return -EINVAL;
	case 2:
		alloc->align = pick_bit(52, 64);
		return -EINVAL;
	case 3:
		alloc->offset = pick_bit(0, 64);
		return -EINVAL;
	case 4:
		alloc->length += pick_bit(42, 64);
		alloc->timeout_ms = TDMA_WAIT_FOREVER;
		return -ENOMEM;
	default:
		alloc->flags |= TDMA_IOC_ALLOC_AT;
		return corrupt_range(client, &alloc->offset, &alloc->length);
	}
}

static struct call pick_call(int client)
{
	struct run run = pick_run(client);
	struct call call = { .command = _IO(TDMA_IOC_TYPE, pick(TDMA_NR_EXPORT + 1)), .bytes = {} };

	switch (call.command) {
	case TDMA_IOC_INFO:
		call.info.size = sizeof(call.info);
		break;
	case TDMA_IOC_ALLOC:
		call.alloc.size = sizeof(call.alloc);
		call.alloc.length = run.count * GRANULE;
		break;
	case TDMA_IOC_PHYS:
		call.phys.size = sizeof(call.phys);
		break;
	default:
		call.range.size = sizeof(call.range);
		call.range.offset = run.first * GRANULE;
		call.range.length = run.count * GRANULE;
	}
	return call;
}

static int corrupt(int client, struct call *call)
{
	if (call->command == TDMA_IOC_INFO || !pick(3))
		return corrupt_head(call);
	if (call->command == TDMA_IOC_ALLOC)
		return corrupt_alloc(client, &call->alloc);
	if (call->command != TDMA_IOC_PHYS)
		return corrupt_range(client, &call->range.offset, &call->range.length);
	call->phys.offset = pick(2) ? pick_bit(42, 64) : UINT64_MAX - pick(GRANULE);
	if (model->scattered)
		return -EOPNOTSUPP;
	return privileged ? -EINVAL : -EPERM;
}

static void op_invalid_ioctl(int client)
{
	struct call call = pick_call(client);
	unsigned int granule = pick(GRANULES);
	void *argument = call.bytes;
	int expected = -EFAULT;

	if (!pick(20) && holdings[granule].owner != client)
		argument = address_of(client, granule);
	else
		expected = corrupt(client, &call);
	expect(expected, pool_ioctl(clients[client].fd, call.command, argument), "a bad ioctl");
	count_outcome(INVALID_REFUSED);
}

static void op_invalid_mmap(int client)
{
	const struct tdma_ioc_info *info = &clients[client].info;
	const struct {
		uint64_t offset, length;
		int flags;
	} cases[] = {
		{ pick(GRANULES) * GRANULE, GRANULE, MAP_PRIVATE },
		{ info->out_length - PAGE, (2 + pick(1000)) * PAGE, MAP_SHARED },
		{ pick_bit(43, 62), PAGE, MAP_SHARED },
		{ TDMA_IDLE_OFFSET, PAGE, MAP_PRIVATE },
		{ TDMA_IDLE_OFFSET, info->out_idle_length + PAGE, MAP_SHARED },
		{ TDMA_IDLE_OFFSET + info->out_idle_length, PAGE, MAP_SHARED },
	}, *chosen = &cases[pick(ARRAY_SIZE(cases))];
	void *mapped = mmap(NULL, chosen->length, PROT_READ | PROT_WRITE, chosen->flags,
			    clients[client].fd, chosen->offset);

	expect(EINVAL, mapped == MAP_FAILED ? errno : 0, "a bad mmap");
}

#endif /* SELFTESTS_MODEL_INVALID_H */
