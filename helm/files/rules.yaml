# As they are, these suit a Prometheus that scrapes every role in one job, named bulkhead.
groups:
  - name: bulkhead
    rules:
      - alert: BulkheadHasNoDispatcher
        expr: absent(bulkhead_workers{job="bulkhead"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dispatcher reports, so no job starts.
          description: See whether the dispatchers run, and what their /readyz says.

      - alert: BulkheadHasNoWorker
        expr: >-
          max(bulkhead_workers{job="bulkhead"}) == 0
          and max(bulkhead_workers_wanted{job="bulkhead"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No worker takes work.
          description: See whether the workers run, and what their /readyz says.

      - alert: BulkheadRoleIsDown
        expr: up{job="bulkhead"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: Its log says why it ended.

      - alert: BulkheadRoleKeepsRestarting
        expr: changes(bulkhead_start_time_seconds{job="bulkhead"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in 30 minutes."
          description: If its log shows no error, see whether it runs out of memory.

      - alert: BulkheadLacksWorkers
        expr: max(bulkhead_workers_wanted{job="bulkhead"}) > max(bulkhead_workers{job="bulkhead"})
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The load wants {{ $value }} workers, and there are fewer.
          description: Add workers, or see what holds the autoscaler back.

      - alert: BulkheadJobsAreStuck
        expr: >-
          max(bulkhead_jobs_waiting{job="bulkhead"}) > 0
          unless sum(rate(bulkhead_jobs_finished_total{job="bulkhead"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} jobs wait, and none finishes."
          description: The workers are full of long work, or none can run what waits.

      - alert: BulkheadAttemptsAreAbandoned
        expr: sum(increase(bulkhead_attempts_abandoned_total{job="bulkhead"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Workers or VMs go away under running jobs.
          description: Jobs without egress are run again, and the others end as LOST.

      - alert: BulkheadPoolMisses
        expr: >-
          sum(rate(bulkhead_pool_takes_total{job="bulkhead",result="miss"}[15m]))
          / sum(rate(bulkhead_pool_takes_total{job="bulkhead"}[15m])) > 0.1
          and sum(rate(bulkhead_pool_takes_total{job="bulkhead"}[15m])) > 0.1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanizePercentage }} of jobs find no ready VM."
          description: Raise pool.max_ready, or add workers.

      - alert: BulkheadBlobStoreFails
        expr: sum(rate(bulkhead_blob_errors_total{job="bulkhead"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Requests to S3 keep failing.
          description: Sandboxes cannot be paused or moved until they succeed.

      - alert: BulkheadDropsAuditEvents
        expr: sum(increase(bulkhead_egress_audit_dropped_total{job="bulkhead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Gateways could not store audit events.
          description: NATS is away or full.

      - alert: BulkheadTripwireWentOff
        # A counter appears with its first event, which increase() alone would miss.
        expr: >-
          increase(bulkhead_egress_alerts_total{job="bulkhead"}[15m]) > 0
          or bulkhead_egress_alerts_total{job="bulkhead"} > 0
          unless bulkhead_egress_alerts_total{job="bulkhead"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: A job on {{ $labels.instance }} set off its tripwire.
          description: "`bulkhead audit --denied` shows what it tried."
