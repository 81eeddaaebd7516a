// SPDX-License-Identifier: GPL-2.0-only
#include "player.h"
#include "util.h"

#define PAGE 4096

struct tdma_allocator *open_allocator(struct tdma_options options)
{
	struct tdma_allocator *allocator;

	options.size = sizeof(options);
	allocator = tdma_open(&options);
	if (!allocator)
		errx(1, "%s", tdma_last_error());
	return allocator;
}

struct tdma_allocator *open_host_allocator(size_t size)
{
	return open_allocator((struct tdma_options){ .backend = TDMA_BACKEND_HOST,
						     .host_size = size });
}

struct tdma_stats allocator_stats(struct tdma_allocator *allocator)
{
	struct tdma_stats stats = { .size = sizeof(stats) };

	if (tdma_get_stats(allocator, &stats))
		errx(1, "cannot read the allocator's statistics");
	return stats;
}

static int count_grant(void *count, struct tdma_grant *grant)
{
	++*(uint64_t *)count;
	return 0;
}

struct tdma_hooks counting_hooks(uint64_t *count)
{
	return (struct tdma_hooks){ .grant = count_grant, .context = count };
}

static bool allocate(struct player *player, const struct trace_event *event)
{
	uint8_t *buffer = tdma_alloc(player->allocator, event->size, player->as_adapter ? PAGE : 0);

	player->buffers[event->buffer] = buffer;
	if (buffer && player->verify && event->size) {
		buffer[0] = (uint8_t)event->buffer;
		buffer[event->size - 1] = (uint8_t)event->buffer;
	}
	if (player->observe)
		player->observe(player);
	return buffer;
}

static void release(struct player *player, const struct trace_event *event)
{
	uint8_t *buffer = player->buffers[event->buffer], mark = (uint8_t)event->buffer;

	if (buffer && player->verify && event->size &&
	    (buffer[0] != mark || buffer[event->size - 1] != mark))
		errx(1, "the buffer of row %u was overwritten", event->buffer + 1);
	if (tdma_free(buffer))
		errx(1, "tdma_free() refused the buffer of row %u", event->buffer + 1);
	player->buffers[event->buffer] = NULL;
}

bool play(struct player *player)
{
	const struct trace *trace = player->trace;
	bool fits = true;

	for (size_t i = 0; i < trace->event_count; i++) {
		if (trace->events[i].frees)
			release(player, &trace->events[i]);
		else if (fits)
			fits = allocate(player, &trace->events[i]);
	}
	return fits;
}
