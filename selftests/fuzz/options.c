// SPDX-License-Identifier: GPL-2.0-only
/* The text that tdma_open() reads, in its environment and options. Nothing is opened. */
#include <errno.h>

#include "backend/options.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = {
		"TDMA_BACKEND", "TDMA_HOST_SIZE", "TDMA_DEBUG", "TDMA_DEVICE"
	};
	struct input input = { data, size };
	struct tdma_options options = { .size = sizeof(options), .backend = next_byte(&input) % 3 };
	char *near = next_string(&input), *settings[4];
	struct tdma_config config;
	int err;

	/* setenv() would keep every value for good. */
	for (size_t i = 0; i < 4; i++) {
		char *value = next_string(&input);

		settings[i] = malloc(strlen(names[i]) + strlen(value) + 2);
		stpcpy(stpcpy(stpcpy(settings[i], names[i]), "="), value);
		putenv(settings[i]);
		free(value);
	}
	options.near = *near ? near : NULL;

	err = tdma_config_init(&config, &options, true);
	if (err) {
		assert(err == -errno && *tdma_last_error() && is_one_line(tdma_last_error()));
	} else {
		assert(config.backend == TDMA_BACKEND_DEVICE ? *config.device :
		       config.host_size && config.host_size % (2 << 20) == 0);
		tdma_config_destroy(&config);
	}

	for (size_t i = 0; i < 4; i++) {
		unsetenv(names[i]);
		free(settings[i]);
	}
	free(near);
	return 0;
}
