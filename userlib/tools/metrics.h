/* SPDX-License-Identifier: MIT */
/* tdmactl metrics: Prometheus's text format, for node_exporter's textfile collector. */
#ifndef TDMACTL_METRICS_H
#define TDMACTL_METRICS_H

int run_metrics(char **args);

#endif /* TDMACTL_METRICS_H */
