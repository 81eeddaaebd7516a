/* SPDX-License-Identifier: MIT */
#ifndef TDMA_OPTIONS_H
#define TDMA_OPTIONS_H

#include "backend/backend.h"

/* The options, checked, with the environment and the defaults filled in. */
struct tdma_config {
	enum tdma_backend backend;	/* TDMA_BACKEND_DEFAULT: a source that cannot be reopened */
	char *name;
	char *device;
	size_t host_size;
	size_t limit;
	size_t reserve;
	struct tdma_hooks hooks;
	struct tdma_provider provider;
	bool has_hooks;
	bool debug;
	bool fork_copy;
};

/* Returns 0, or a negative errno after tdma_fail(). Without @with_backend none is chosen. */
int tdma_config_init(struct tdma_config *config, const struct tdma_options *opts,
		     bool with_backend);
void tdma_config_destroy(struct tdma_config *config);
/* Returns NULL after tdma_fail(). */
struct tdma_source *tdma_config_open_source(const struct tdma_config *config);

/* NULL if the variable is unset or empty, or the program is set-user-ID. */
const char *tdma_getenv(const char *name);

#endif /* TDMA_OPTIONS_H */
