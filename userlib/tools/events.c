// SPDX-License-Identifier: MIT
/* tdmactl events: print the recent events, then new ones as they occur. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <tdma/ioctl.h>

#include "cgroup.h"
#include "events.h"
#include "locate.h"
#include "netlink.h"
#include "options.h"
#include "output.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "user.h"

#define NS_PER_SECOND	1000000000

static void show_shortage(const struct record *event)
{
	printf("%s of %s was free", human_size(get(event, FREE_BYTES)).text,
	       human_size(get(event, TOTAL_BYTES)).text);
	if (get(event, IDLE_BYTES))
		printf(", %s idle", human_size(get(event, IDLE_BYTES)).text);
	if (get(event, FILE_BYTES))
		printf(", %s in files", human_size(get(event, FILE_BYTES)).text);
	if (get(event, EXPORTED_BYTES))
		printf(", %s exported", human_size(get(event, EXPORTED_BYTES)).text);
	if (get(event, QUARANTINED_BYTES))
		printf(", %s quarantined", human_size(get(event, QUARANTINED_BYTES)).text);
}

static void show_quota(const struct record *failure)
{
	uint64_t held = get(failure, CHARGED_BYTES), quota = get(failure, QUOTA_BYTES);

	printf("over quota: ");
	if (has(failure, QUOTA_CGROUP_ID)) {
		held = get(failure, CGROUP_CHARGED_BYTES);
		quota = get(failure, CGROUP_QUOTA_BYTES);
		printf("cgroup ");
		show_cgroup(failure->quota_cgroup, get(failure, QUOTA_CGROUP_ID));
	} else {
		printf("the user");
	}
	printf(" held %s, and may hold %s", human_size(held).text, human_quota(quota).text);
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
		       human_size(get(failure, FREE_BYTES)).text,
		       human_size(get(failure, LARGEST_FREE_BYTES)).text);
		break;
	case EDQUOT:
		show_quota(failure);
		break;
	case EBUSY:
		if (has(failure, INODE))
			printf("range busy: a mapped, exported or pinned file cannot move");
		else
			printf("range busy: part of the requested range was not free");
		break;
	default:
		printf("error %" PRIu64, get(failure, ERROR));
	}
}

static void show_request(const struct record *failure)
{
	fputs(describe_process(failure).text, stdout);
	if (!has(failure, INODE))
		show_paying_cgroup(" in ", failure);
	putchar(' ');
	print_in(RED, "was refused %s", human_size(get(failure, LENGTH)).text);
	if (get(failure, ALIGN) > TDMA_GRANULE_SIZE)
		printf(" aligned to %s", human_size(get(failure, ALIGN)).text);
	if (has(failure, OFFSET))
		printf(" at offset %s", human_size(get(failure, OFFSET)).text);
	if (has(failure, WAITED_MS))
		printf(" after %" PRIu64 " ms", get(failure, WAITED_MS));
	if (has(failure, INODE)) {
		printf(" for the ");
		show_file(failure);
		show_paying_cgroup(" of ", failure);
	}
}

void show_event(const struct record *event)
{
	print_in(FAINT, "%s", local_time(get(event, TIME_NS) / NS_PER_SECOND).text);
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
		print_in(YELLOW, "long quarantine: ");
		show_owner(event);
		printf(" freed %s at offset %s, which is still pinned",
		       human_size(get(event, LENGTH)).text, human_size(get(event, OFFSET)).text);
		break;
	default:
		printf("unknown event type %" PRIu64 "; a newer tdmactl can show it",
		       get(event, EVENT));
	}
}

static void report(const struct record *event)
{
	if (options.format != FORMAT_HUMAN) {
		serialize_record(event, event_fields);
	} else {
		if (get(event, LOST))
			printf("(%s dropped from the log)\n",
			       plural(get(event, LOST), "event").text);
		show_event(event);
		if (has(event, ERROR)) {
			printf("; ");
			show_cause(event);
		}
	}
	if (options.format != FORMAT_TSV)
		putchar('\n');
}

/* Returns the sequence number of the last event printed, or @sequence if there was none. */
static uint64_t report_events_after(uint64_t sequence)
{
	struct records events = dump_events_after(sequence);

	find_paths(&events);
	for_each_record(event, &events) {
		report(event);
		sequence = get(event, SEQUENCE);
	}
	flush_output();
	free_located(&events);
	forget_cgroups();
	return sequence;
}

int run_events(char **args)
{
	uint64_t sequence;

	/* Subscribe first, so that an event between the dump and the wait is not missed. */
	if (!options.once)
		listen_for_events();
	sequence = report_events_after(0);
	while (!options.once) {
		wait_for_events();
		sequence = report_events_after(sequence);
	}
	return EXIT_SUCCESS;
}
