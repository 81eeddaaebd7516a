/* SPDX-License-Identifier: MIT */
#ifndef TDMA_SLURM_COMMAND_H
#define TDMA_SLURM_COMMAND_H

/* Run a program from the PATH, with no shell. If it fails, its first line is the reason. */
int run_program(const char *const argv[]);

#endif
