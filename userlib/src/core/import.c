// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "core/import.h"

int tdma_import_check_hooks(const struct tdma_allocator *a, size_t size, bool read_only)
{
	const struct tdma_config *config = &a->state.config;

	tdma_assert_locked(a);
	if (config->has_hooks && a->detached)
		return tdma_fail(ENODEV, "%s more cannot be registered: the hooks are detached",
				 TDMA_BYTES(size));
	if (read_only && config->hooks.grant && !config->grant_read_only)
		return tdma_fail(EACCES,
				 "the file is read-only, but the hooks register for writing; see tdma_set_read_only_hook()");
	return 0;
}

static int call_grant_hook(const struct tdma_config *config, struct tdma_import *import)
{
	TDMA_DEFER_CANCEL;
	/* The hook gets a copy, so that it can change only the cookie. */
	struct tdma_grant copy = import->grant;
	int err;

	if (!config->hooks.grant)
		return 0;
	err = import->file.read_only ? config->grant_read_only(config->hooks.context, &copy) :
				       config->hooks.grant(config->hooks.context, &copy);
	import->grant.cookie = copy.cookie;
	if (!err) {
		/* Undoes ibv_fork_init()'s MADV_DONTFORK, which only private pages need. */
		madvise(import->grant.base, import->grant.length, MADV_DOFORK);
		return 0;
	}
	err = err > 0 ? EIO : -err;
	return tdma_fail(err, "the grant hook refused %s: %s", TDMA_BYTES(import->grant.length),
			 strerror(err));
}

static void call_release_hook(const struct tdma_allocator *a, const struct tdma_import *import)
{
	TDMA_DEFER_CANCEL;
	const struct tdma_hooks *hooks = &a->state.config.hooks;

	if (hooks->release && !a->detached)
		hooks->release(hooks->context, &import->grant);
}

static int enter_in_map(struct tdma_allocator *a, struct tdma_import *import)
{
	size_t span = tdma_file_span(&import->file);
	int err = tdma_map_insert(&a->ledger, NULL, import->file.base, span);

	if (err == -ENOMEM)
		return tdma_fail_bookkeeping();
	if (err)
		return tdma_fail(EINVAL, "the file was mapped at %p, which libtdma cannot use",
				 (void *)import->file.base);
	for (size_t at = 0; at < span; at += GRANULE)
		tdma_map_granule_of(import->file.base + at)->grant = &import->grant;
	return 0;
}

int tdma_import_create(struct tdma_allocator *a, int fd, const struct tdma_file *file,
		       struct tdma_import **created)
{
	struct tdma_import *import;
	int err = tdma_import_check_hooks(a, file->size, file->read_only);

	if (err)
		return err;
	import = tdma_ledger_new(&a->ledger, struct tdma_import);
	if (!import)
		return tdma_fail_bookkeeping();
	*import = (struct tdma_import){ .file = *file };
	import->file.has_slack = a->state.config.slack;
	err = tdma_file_map(&import->file, fd);
	if (err)
		goto free_import;
	import->grant.base = (void *)import->file.base;
	import->grant.length = align_up(import->file.size, getpagesize());
	err = enter_in_map(a, import);
	if (err)
		goto unmap_file;
	err = call_grant_hook(&a->state.config, import);
	if (err)
		goto leave_map;

	tdma_ring_append(&a->state.imports, &import->link);
	a->state.imported_bytes += import->file.size;
	tdma_ledger_add_grant(&a->ledger, import->grant.length);
	*created = import;
	return 0;

leave_map:
	tdma_map_remove(import->file.base, tdma_file_span(&import->file));
unmap_file:
	tdma_file_unmap(&import->file);
free_import:
	tdma_ledger_free(&a->ledger, import, sizeof(*import));
	return err;
}

void tdma_import_destroy(struct tdma_allocator *a, struct tdma_import *import)
{
	tdma_assert_locked(a);
	call_release_hook(a, import);
	tdma_ring_remove(&a->state.imports, &import->link);
	a->state.imported_bytes -= import->file.size;
	tdma_ledger_remove_grant(&a->ledger, import->grant.length);
	/* First, since any thread may get these addresses once they are unmapped. */
	tdma_map_remove(import->file.base, tdma_file_span(&import->file));
	tdma_file_unmap(&import->file);
	tdma_ledger_free(&a->ledger, import, sizeof(*import));
}
