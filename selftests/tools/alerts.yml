# SPDX-License-Identifier: GPL-2.0-only
# For "promtool test rules". Pool 0 is in trouble. Pool 1 has nothing free, but can grow, and pool 2
# has only idle memory. Pool 3 is full, and has been shrunk. The host "empty" has no pool.
rule_files: [../../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tdma_pool_failures_total{pool="0"}', values: 0+1x20}
      - {series: 'tdma_pool_failures_total{pool="1"}', values: 7x20}
      - {series: 'tdma_pool_quarantined_bytes{pool="0"}', values: 2x20}
      - {series: 'tdma_pool_quarantined_bytes{pool="1"}', values: 0x15 2x5}
      - {series: 'tdma_pool_retired_bytes{pool="0"}', values: 2x20}
      - {series: 'tdma_pool_retired_bytes{pool="1"}', values: 0x20}
      - {series: 'tdma_pool_free_bytes{pool="0"}', values: 2x20}
      - {series: 'tdma_pool_idle_bytes{pool="0"}', values: 2x20}
      - {series: 'tdma_pool_size_bytes{pool="0"}', values: 100x20}
      - {series: 'tdma_pool_max_bytes{pool="0"}', values: 100x20}
      - {series: 'tdma_pool_free_bytes{pool="1"}', values: 0x20}
      - {series: 'tdma_pool_idle_bytes{pool="1"}', values: 0x20}
      - {series: 'tdma_pool_size_bytes{pool="1"}', values: 50x20}
      - {series: 'tdma_pool_max_bytes{pool="1"}', values: 100x20}
      - {series: 'tdma_pool_free_bytes{pool="2"}', values: 0x20}
      - {series: 'tdma_pool_idle_bytes{pool="2"}', values: 50x20}
      - {series: 'tdma_pool_size_bytes{pool="2"}', values: 100x20}
      - {series: 'tdma_pool_max_bytes{pool="2"}', values: 100x20}
      - {series: 'tdma_pool_free_bytes{pool="3"}', values: 0x20}
      - {series: 'tdma_pool_idle_bytes{pool="3"}', values: 0x20}
      - {series: 'tdma_pool_size_bytes{pool="3"}', values: 25x20}
      - {series: 'tdma_pool_max_bytes{pool="3"}', values: 100x20}
      - {series: 'tdma_pool_scattered{pool="0"}', values: 0x20}
      - {series: 'tdma_pool_scattered{pool="1"}', values: 1x20}
      - {series: 'tdma_pool_scattered{pool="2"}', values: 0x20}
      - {series: 'tdma_pool_scattered{pool="3"}', values: 0x20}
      - {series: 'node_textfile_mtime_seconds{file="tdma.prom", instance="empty"}', values: 0+60x20}
      - {series: 'node_textfile_mtime_seconds{file="/var/tdma.prom"}', values: 0x20}
      - {series: 'node_textfile_mtime_seconds{file="tdma.prom"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname, pool, file) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TdmaAllocationsFail", pool="0"}', value: 1}
          - {labels: '{alertname="TdmaPoolNearlyFull", pool="0"}', value: 1}
          - {labels: '{alertname="TdmaPoolNearlyFull", pool="3"}', value: 1}
          - {labels: '{alertname="TdmaHasNoPool", file="tdma.prom"}', value: 1}
          - {labels: '{alertname="TdmaMemoryStaysPinned", pool="0"}', value: 1}
          - {labels: '{alertname="TdmaMemoryRetired", pool="0"}', value: 1}
          - {labels: '{alertname="TdmaMetricsStale", file="/var/tdma.prom"}', value: 1}
