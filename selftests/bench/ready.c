// SPDX-License-Identifier: GPL-2.0-only
/*
 * Get 64 MiB ready for a device: allocate it and register it for RDMA, or map it through VFIO. It
 * needs the module, 64 MiB of hugetlb pages, an RDMA device, and the edu device on vfio-pci.
 *
 * With the argument "scattered", the pool has that layout, and only RDMA is measured.
 */
#include <string.h>

#include "admin.h"
#include "rdma.h"
#include "methods.h"
#include "table.h"
#include "vfio.h"

#define ROUNDS		15
#define RESERVE_CYCLES	100
#define IOVA		(1ULL << 30)

static const struct method *const methods[] = { &tdma_method, &hugetlb_method, &pages_method };

#define METHODS ARRAY_SIZE(methods)

struct device {
	const char *name;
	struct tdma_hooks hooks;
	unsigned int registrations;
};

static void check(int ret, const char *what)
{
	if (ret)
		errx(1, "%s: %s", what, strerror(-ret));
}

static int map_for_vfio(void *vfio, struct tdma_grant *grant)
{
	return vfio_map(vfio, IOVA, grant->base, grant->length);
}

static void unmap_for_vfio(void *vfio, const struct tdma_grant *grant)
{
	check(vfio_unmap(vfio, IOVA, grant->length), "VFIO_IOMMU_UNMAP_DMA");
}

static int attach(void *context, struct tdma_grant *grant)
{
	struct device *device = context;

	device->registrations++;
	return device->hooks.grant(device->hooks.context, grant);
}

static void detach(void *context, const struct tdma_grant *grant)
{
	struct device *device = context;

	device->hooks.release(device->hooks.context, grant);
}

/* Registration faults the pages in. With @warm, time a second one, which has only to pin them. */
static double time_registration(struct device *device, const struct method *method, bool warm)
{
	struct tdma_grant grant = { .length = BUFFER_SIZE };
	struct buffer buffer;
	double start, elapsed;

	wait_for_clean_pool();
	start = now_ns();
	buffer = method->get();
	grant.base = buffer.base;
	check(attach(device, &grant), device->name);
	if (warm) {
		detach(device, &grant);
		start = now_ns();
		check(attach(device, &grant), device->name);
	}
	elapsed = now_ns() - start;
	detach(device, &grant);
	method->put(buffer);
	return elapsed / 1e6;
}

static double from_clean_pool(void *device, size_t which)
{
	return time_registration(device, methods[which], false);
}

static double registration_alone(void *device, size_t which)
{
	return time_registration(device, methods[which], true);
}

/* With a size of 0, the pool keeps nothing that it does not have to. */
static double while_growing(void *device, size_t which)
{
	must_resize(0, 0);
	if (pool_counter("total_bytes"))
		errx(1, "the pool does not become empty");
	return from_clean_pool(device, which);
}

/* Return: how many times faster tdma is than the faster peer. */
static double add_row(struct table *table, struct device *device, const char *work,
		      double (*sample)(void *device, size_t which))
{
	struct summary results[METHODS];
	char name[64];

	snprintf(name, sizeof(name), "%s, %s", device->name, work);
	interleave(sample, device, METHODS, ROUNDS, results);
	return 1 / table_race(table, name, results, METHODS);
}

/* Allocate and find the registration, as a program does for each buffer. */
static void from_reserve(struct device *device, const char *work)
{
	struct tdma_hooks hooks = { attach, detach, device };
	struct tdma_options options = { sizeof(options), .reserve = BUFFER_SIZE, .hooks = &hooks };
	struct tdma_allocator *a = tdma_open(&options);
	double samples[RESERVE_CYCLES];

	device->registrations = 0;
	for (size_t i = 0; i < RESERVE_CYCLES; i++) {
		double start = now_ns();
		void *buffer = a ? tdma_alloc(a, BUFFER_SIZE, 0) : NULL;
		struct tdma_grant grant;

		if (!buffer)
			errx(1, "%s", tdma_last_error());
		check(tdma_find_grant(buffer, &grant), "tdma_find_grant");
		samples[i] = (now_ns() - start) / 1e3;
		check(tdma_free(buffer), "tdma_free");
	}
	target(work, "no registration", !device->registrations, "%u in %d buffers; %.1f us each",
	       device->registrations, RESERVE_CYCLES, summarize(samples, RESERVE_CYCLES).median);
	tdma_close(a);
}

static void measure(struct table *table, struct device *device)
{
	char work[64];
	double lead;

	for (size_t i = 0; i < METHODS; i++)
		from_clean_pool(device, i);
	lead = add_row(table, device, "from a clean pool", from_clean_pool);
	add_row(table, device, "registration alone", registration_alone);

	snprintf(work, sizeof(work), "64 MiB ready for %s, clean pool", device->name);
	target(work, "10 times faster than the faster", lead >= 10, "%.1f times", lead);
	snprintf(work, sizeof(work), "64 MiB ready for %s, reserve", device->name);
	from_reserve(device, work);
}

static void measure_scattered(struct table *table, struct device *device)
{
	double lead;

	for (size_t i = 0; i < METHODS; i++)
		from_clean_pool(device, i);
	lead = add_row(table, device, "within the pool's size", from_clean_pool);
	target("64 MiB ready for RDMA, scattered pool", "10 times faster than the faster",
	       lead >= 10, "%.1f times", lead);
	lead = add_row(table, device, "from an empty pool", while_growing);
	target("64 MiB ready for RDMA, growing pool", "no slower than the faster", lead >= 1,
	       "%.2f of its time", 1 / lead);
}

int main(int argc, char **argv)
{
	struct device by_rdma;
	char edu[EDU_PATH_MAX];
	struct table table = {};
	struct rdma rdma;
	struct vfio vfio;

	pin_thread(0);
	check(rdma_open(&rdma), "the first RDMA device");
	by_rdma = (struct device){ "RDMA", { rdma_register, rdma_deregister, rdma.pd }, 0 };

	table_cells(&table, "64 MiB");
	for (size_t i = 0; i < METHODS; i++)
		table_cells(&table, methods[i]->name);
	table_end_race_heading(&table);
	if (argc > 1 && !strcmp(argv[1], "scattered")) {
		measure_scattered(&table, &by_rdma);
	} else {
		check(edu_find(edu) ?: vfio_open(&vfio, basename(edu)),
		      "the edu device on vfio-pci");
		measure(&table, &by_rdma);
		measure(&table,
			&(struct device){ "VFIO", { map_for_vfio, unmap_for_vfio, &vfio }, 0 });
	}
	table_print(&table, "Allocate and register with a device: ms");
	print_targets();
	return 0;
}
