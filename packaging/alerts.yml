# SPDX-License-Identifier: GPL-2.0-only
# Example rules for Prometheus, over what tdma-metrics.timer writes.
groups:
  - name: tdma
    rules:
      - alert: TdmaAllocationsFail
        expr: increase(tdma_pool_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "tdma{{ $labels.pool }} refused an allocation; tdmactl why has the cause"

      # Idle memory is taken back when it is needed, and so counts as free. So does what a
      # scattered pool can still grow by.
      - record: tdma:pool_growth_bytes
        expr: (tdma_pool_max_bytes - tdma_pool_size_bytes) * tdma_pool_scattered
      - alert: TdmaPoolNearlyFull
        expr: >
          (tdma_pool_free_bytes + tdma_pool_idle_bytes + tdma:pool_growth_bytes)
          / (tdma_pool_size_bytes + tdma:pool_growth_bytes) < 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "tdma{{ $labels.pool }} has under 5% left; tdmactl clients shows who holds it"

      - alert: TdmaMemoryStaysPinned
        expr: tdma_pool_quarantined_bytes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A driver still pins memory of tdma{{ $labels.pool }} that was freed"

      - alert: TdmaMemoryRetired
        expr: tdma_pool_retired_bytes > 0
        labels: {severity: critical}
        annotations:
          summary: "tdma{{ $labels.pool }} has lost memory to a hardware error"

      - alert: TdmaHasNoPool
        expr: >
          node_textfile_mtime_seconds{file=~"(.*/)?tdma.prom"}
          unless on (instance) tdma_pool_size_bytes
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "tdma is not loaded, or has no pool; see tdmactl check"

      - alert: TdmaMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?tdma.prom"} > 600
        labels: {severity: warning}
        annotations:
          summary: "tdma's metrics are out of date; see systemctl status tdma-metrics"
