/* SPDX-License-Identifier: GPL-2.0-only */
/* Answering the system's calls for memory. */
#ifndef TDMA_PRESSURE_H
#define TDMA_PRESSURE_H

int tdma_pressure_register(void);
void tdma_pressure_unregister(void);

#endif /* TDMA_PRESSURE_H */
