// SPDX-License-Identifier: MIT
/* tdmactl events: what has happened lately, and what happens next. */
#include <errno.h>
#include <stdio.h>

#include <tdma/ioctl.h>

#include "export.h"
#include "text.h"

#define NS_PER_SECOND	1000000000

static void show_shortage(const struct record *event)
{
	printf("%s of %s was free", size(get(event, FREE_BYTES)).text,
	       size(get(event, TOTAL_BYTES)).text);
	if (get(event, IDLE_BYTES))
		printf(", %s idle", size(get(event, IDLE_BYTES)).text);
	if (get(event, EXPORTED_BYTES))
		printf(", %s exported", size(get(event, EXPORTED_BYTES)).text);
	if (get(event, QUARANTINED_BYTES))
		printf(", %s quarantined", size(get(event, QUARANTINED_BYTES)).text);
}

void show_cause(const struct record *failure)
{
	switch (get(failure, ERROR)) {
	case ENOMEM:
		printf("out of memory: ");
		show_shortage(failure);
		break;
	case ENOSPC:
		printf("fragmented: %s was free, but in no suitable run; the longest was %s",
		       size(get(failure, FREE_BYTES)).text,
		       size(get(failure, LARGEST_FREE_BYTES)).text);
		break;
	case EDQUOT:
		printf("over quota: the user held %s, and may hold %s",
		       size(get(failure, CHARGED_BYTES)).text,
		       size(get(failure, QUOTA_BYTES)).text);
		break;
	case EBUSY:
		printf("range busy: part of it was not free");
		break;
	default:
		printf("error %" PRIu64, get(failure, ERROR));
	}
}

static void show_request(const struct record *failure)
{
	printf("%s ", holder(failure).text);
	print_in(RED, "was refused %s", size(get(failure, LENGTH)).text);
	if (get(failure, ALIGN) > TDMA_GRANULE_SIZE)
		printf(" aligned to %s", size(get(failure, ALIGN)).text);
	if (has(failure, OFFSET))
		printf(" at offset %s", size(get(failure, OFFSET)).text);
	if (has(failure, WAITED_MS))
		printf(" after %" PRIu64 " ms", get(failure, WAITED_MS));
}

/* Without a failure's cause, or a newline. */
void show_event(const struct record *event)
{
	print_in(FAINT, "%s", clock_time(get(event, TIME_NS) / NS_PER_SECOND).text);
	printf(" tdma%" PRIu64 ": ", get(event, POOL));
	switch (get(event, EVENT)) {
	case TDMA_EVENT_ALLOC_FAILED:
		show_request(event);
		break;
	case TDMA_EVENT_MEMORY_LOW:
		print_in(YELLOW, "memory is low: ");
		show_shortage(event);
		break;
	case TDMA_EVENT_QUARANTINE:
		print_in(YELLOW, "a quarantine lasts: ");
		printf("%s freed %s at offset %s, which is still pinned", holder(event).text,
		       size(get(event, LENGTH)).text, size(get(event, OFFSET)).text);
		break;
	default:
		printf("an event of kind %" PRIu64 ", which a newer tdmactl knows",
		       get(event, EVENT));
	}
}

static void report(const struct record *event)
{
	if (options.format != FORMAT_HUMAN) {
		export_record(event, event_fields);
	} else {
		if (get(event, LOST))
			printf("(%s no longer kept)\n", counted(get(event, LOST), "event").text);
		show_event(event);
		if (has(event, ERROR)) {
			printf("; ");
			show_cause(event);
		}
	}
	if (options.format != FORMAT_TSV)
		putchar('\n');
}

/* Return the last one's sequence. */
static uint64_t report_events_after(uint64_t sequence)
{
	struct records events = dump_events_after(sequence);

	for_each_record(event, &events) {
		report(event);
		sequence = get(event, SEQUENCE);
	}
	flush_output();
	free(events.at);
	return sequence;
}

int run_events(char **args)
{
	uint64_t sequence;

	/* Listen first, so that nothing falls between the dump and the wait. */
	if (!options.once)
		listen_for_events();
	sequence = report_events_after(0);
	while (!options.once) {
		wait_for_events();
		sequence = report_events_after(sequence);
	}
	return EXIT_SUCCESS;
}
