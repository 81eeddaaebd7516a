/* SPDX-License-Identifier: GPL-2.0-only */
/* Calls that are right but for one thing. Each must get its own errno, and change nothing. */
#ifndef SELFTESTS_MODEL_INVALID_H
#define SELFTESTS_MODEL_INVALID_H

#include "worker.h"

struct call {
	unsigned long command;
	union {
		struct tdma_ioc_free range;	/* an export's is the same; all begin alike */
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

/* Whatever ioctl it is, spoil what all of them have in common. */
static int spoil_head(struct call *call)
{
	switch (pick(5)) {
	case 0:
		call->range.size = pick(call->range.size);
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

static int spoil_range(int client, __u64 *offset, __u64 *length)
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
		/* Cut to 32 bits, as bytes or as granules, it would be right again. */
		*(pick(2) ? offset : length) += pick_bit(42, 64);
		return -EINVAL;
	default:
		*offset = -*length;
		return -EOVERFLOW;
	}
}

static int spoil_alloc(int client, struct tdma_ioc_alloc *alloc)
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
		return spoil_range(client, &alloc->offset, &alloc->length);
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

static int spoil(int client, struct call *call)
{
	if (call->command == TDMA_IOC_INFO || !pick(3))
		return spoil_head(call);
	if (call->command == TDMA_IOC_ALLOC)
		return spoil_alloc(client, &call->alloc);
	if (call->command != TDMA_IOC_PHYS)
		return spoil_range(client, &call->range.offset, &call->range.length);
	call->phys.offset = pick(2) ? pick_bit(42, 64) : UINT64_MAX - pick(GRANULE);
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
		expected = spoil(client, &call);
	expect(expected, pool_ioctl(clients[client].fd, call.command, argument), "a bad ioctl");
	note(INVALID_REFUSED);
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
