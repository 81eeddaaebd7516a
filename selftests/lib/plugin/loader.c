// SPDX-License-Identifier: GPL-2.0-only
/* Usage: loader PLUGIN LOADS. Each load is used by a thread that ends only after the unload. */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef bool use_tdma_t(void);

static pthread_barrier_t barrier;

static void *use_and_outlive(void *plugin)
{
	use_tdma_t *use_tdma = dlsym(plugin, "use_tdma");

	if (!use_tdma || !use_tdma())
		errx(EXIT_FAILURE, "the plugin failed");
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void load_once(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	pthread_t thread;

	if (!plugin || pthread_create(&thread, NULL, use_and_outlive, plugin))
		errx(EXIT_FAILURE, "cannot start the plugin: %s", plugin ? "no thread" : dlerror());
	pthread_barrier_wait(&barrier);
	dlclose(plugin);
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

static int count_free_keys(void)
{
	static pthread_key_t keys[PTHREAD_KEYS_MAX];
	int count = 0;

	while (count < PTHREAD_KEYS_MAX && !pthread_key_create(&keys[count], NULL))
		count++;
	for (int i = 0; i < count; i++)
		pthread_key_delete(keys[i]);
	return count;
}

int main(int argc, char **argv)
{
	int keys, status;

	if (argc != 3 || pthread_barrier_init(&barrier, NULL, 2))
		return EXIT_FAILURE;
	load_once(argv[1]);
	keys = count_free_keys();
	for (long loads = strtol(argv[2], NULL, 10); loads > 1; loads--)
		load_once(argv[1]);
	if (count_free_keys() != keys)
		errx(EXIT_FAILURE, "%d keys have leaked", keys - count_free_keys());
	/* The plugin's fork handlers must have gone with it. */
	if (!fork())
		_exit(EXIT_SUCCESS);
	return wait(&status) < 0 || status;
}
