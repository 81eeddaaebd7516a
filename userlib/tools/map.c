// SPDX-License-Identifier: MIT
/* tdmactl map: draw a pool, with the memory of each client and file, and the free gaps. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include <sys/param.h>
#include <tdma/ioctl.h>

#include "clients.h"
#include "locate.h"
#include "map.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"
#include "util.h"

#define COLUMNS		64
#define MAX_ROWS	16
#define LETTERS		26

struct picture {
	struct records extents;			/* of one pool */
	const struct record *lettered[LETTERS];	/* its largest holders, drawn as A to Z */
	int letters;
	uint64_t total;
	uint64_t cell;				/* bytes per character */
};

struct mark {
	char symbol;
	const char *colour;
	const char *meaning;
};

/* An unknown state, from a newer module, is drawn as used. */
static const struct mark state_marks[] = {
	[TDMA_EXTENT_FREE] = { '.', FAINT, "free" },
	[TDMA_EXTENT_USED] = { '#', PLAIN, "used by others" },
	[TDMA_EXTENT_IDLE] = { '+', PLAIN, "idle" },
	[TDMA_EXTENT_EXPORTED] = { '=', BLUE, "exported" },
	[TDMA_EXTENT_QUARANTINED] = { '!', YELLOW, "quarantined" },
	[TDMA_EXTENT_RETIRED] = { '%', RED, "retired" },
	[TDMA_EXTENT_ABSENT] = { '_', FAINT, "absent: the pool has no memory there now" },
};

static struct mark letter_mark(int letter, bool idle)
{
	static const char * const colours[] = { GREEN, MAGENTA, CYAN, "1;" GREEN, "1;" BLUE };

	return (struct mark){ .symbol = (idle ? 'a' : 'A') + letter,
			      .colour = colours[letter % ARRAY_SIZE(colours)] };
}

static struct mark mark_of(const struct picture *picture, const struct record *extent)
{
	uint64_t state = get(extent, STATE);

	if (state == TDMA_EXTENT_USED || state == TDMA_EXTENT_IDLE)
		for (int i = 0; i < picture->letters; i++)
			if (get(picture->lettered[i], CLIENT) == get(extent, CLIENT))
				return letter_mark(i, state == TDMA_EXTENT_IDLE);
	return state_marks[state < ARRAY_SIZE(state_marks) ? state : TDMA_EXTENT_USED];
}

static bool is_absent(const struct record *extent)
{
	return get(extent, STATE) == TDMA_EXTENT_ABSENT;
}

static uint64_t end_of(const struct record *extent)
{
	return get(extent, OFFSET) + get(extent, LENGTH);
}

/*
 * The extent to draw in a cell: the one that covers most of it. A cell is drawn
 * as free or absent only if all of it is, or the gaps would look larger than they are.
 */
static const struct record *cell_extent(const struct picture *picture, const struct record *first,
					uint64_t start)
{
	const struct record *end = records_end(&picture->extents), *best = first;
	uint64_t stop = start + picture->cell, most = 0;

	for (const struct record *at = first; at < end && get(at, OFFSET) < stop; at++) {
		uint64_t share = MIN(end_of(at), stop) - MAX(get(at, OFFSET), start);

		if (get(at, STATE) == TDMA_EXTENT_FREE && !most)
			best = at;
		if (get(at, STATE) != TDMA_EXTENT_FREE && !is_absent(at) && share > most) {
			best = at;
			most = share;
		}
	}
	return best;
}

static void draw_cells(const struct picture *picture)
{
	const struct record *extent = picture->extents.at;
	uint64_t row = picture->cell * COLUMNS;

	for (uint64_t start = 0; start < picture->total; start += picture->cell) {
		struct mark mark;

		while (end_of(extent) <= start)
			extent++;
		if (start % row == 0)
			printf("\n%10s  ", human_size(start).text);
		mark = mark_of(picture, cell_extent(picture, extent, start));
		print_in(mark.colour, "%c", mark.symbol);
	}
	printf("\n\n");
}

static void explain_letters(const struct picture *picture)
{
	for (int i = 0; i < picture->letters; i++) {
		const struct record *holder = picture->lettered[i];
		struct mark mark = letter_mark(i, false);

		print_in(mark.colour, "  %c", mark.symbol);
		printf(" %9s  ", human_size(get(holder, USED_BYTES)).text);
		show_owner(holder);
		if (get(holder, IDLE_BYTES))
			printf("; %s idle, as %c", human_size(get(holder, IDLE_BYTES)).text,
			       tolower(mark.symbol));
		putchar('\n');
	}
}

static void explain_symbol(const struct picture *picture, const struct mark *mark)
{
	uint64_t bytes = 0, runs = 0, longest = 0;

	for_each_record(extent, &picture->extents) {
		if (mark_of(picture, extent).symbol != mark->symbol)
			continue;
		bytes += get(extent, LENGTH);
		longest = MAX(longest, get(extent, LENGTH));
		runs++;
	}
	if (!bytes)
		return;
	print_in(mark->colour, "  %c", mark->symbol);
	printf(" %9s  %s", human_size(bytes).text, mark->meaning);
	if (mark == &state_marks[TDMA_EXTENT_FREE])
		printf(", in %s; the longest is %s (%.0f%% fragmented)", plural(runs, "run").text,
		       human_size(longest).text, 100.0 * (double)(bytes - longest) / (double)bytes);
	putchar('\n');
}

static void show_map(struct records extents, const struct records *holders)
{
	struct picture picture = { .extents = extents, .cell = TDMA_GRANULE_SIZE };
	const struct record *last = &extents.at[extents.count - 1];
	uint64_t pool = get(extents.at, POOL);

	/* A large max would leave no room in the picture for the memory. */
	picture.total = is_absent(last) ? get(last, OFFSET) : end_of(last);
	while (picture.cell * COLUMNS * MAX_ROWS < picture.total)
		picture.cell *= 2;
	for_each_record(holder, holders)
		if (get(holder, POOL) == pool && get(holder, USED_BYTES) &&
		    picture.letters < LETTERS)
			picture.lettered[picture.letters++] = holder;

	print_in(BOLD, "tdma%" PRIu64, pool);
	printf(": %s, %s per character", human_size(end_of(last)).text,
	       human_size(picture.cell).text);
	draw_cells(&picture);
	explain_letters(&picture);
	for (size_t i = 1; i <= ARRAY_SIZE(state_marks); i++)
		explain_symbol(&picture, &state_marks[i % ARRAY_SIZE(state_marks)]);
}

static void show_maps(const struct records *extents)
{
	struct records holders = list_holders();
	size_t first = 0;

	find_processes(&holders);
	for (size_t i = 1; i <= extents->count; i++) {
		if (i < extents->count && get(&extents->at[i], OFFSET))
			continue;
		if (first)
			putchar('\n');
		show_map((struct records){ extents->at + first, i - first }, &holders);
		first = i;
	}
	free_located(&holders);
}

int run_map(char **args)
{
	struct records extents = dump(TDMA_CMD_GET_MAP);

	if (options.format == FORMAT_HUMAN) {
		show_maps(&extents);
	} else if (options.format == FORMAT_TSV) {
		serialize_document(&extents, extent_columns);
	} else {
		find_paths(&extents);
		serialize_document(&extents, extent_fields);
	}
	free_located(&extents);
	return EXIT_SUCCESS;
}
