/* SPDX-License-Identifier: MIT */
/* The table of commands, and the help that is made from it. */
#ifndef TDMACTL_COMMANDS_H
#define TDMACTL_COMMANDS_H

struct command {
	const char *name;
	/* @args are those after the name, and end in NULL. Returns the exit status. */
	int (*run)(char **args);
	int max_args;	/* if 0, the command takes an optional pool instead */
	unsigned int flags;	/* those of enum flag that it takes */
	const char *synopsis;
	const char *summary;
};

/* Exits with EXIT_USAGE if there is no such command. */
const struct command *find_command(const char *name);

int run_help(char **args);

#endif /* TDMACTL_COMMANDS_H */
