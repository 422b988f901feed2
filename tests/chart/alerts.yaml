# For `promtool test rules`. Each case lists all the alerts that fire at its end.
rule_files: [../../helm/files/rules.yaml]
tests:
  - name: a busy fleet that keeps up raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="bulkhead"}', values: 1x60}
      - {series: 'bulkhead_workers{job="bulkhead"}', values: 3x60}
      - {series: 'bulkhead_workers_wanted{job="bulkhead",instance="a"}', values: 3x60}
      - {series: 'bulkhead_workers_wanted{job="bulkhead",instance="b"}', values: 3x60}
      - {series: 'bulkhead_jobs_waiting{job="bulkhead"}', values: 5x60}
      - {series: 'bulkhead_jobs_finished_total{job="bulkhead"}', values: 0+600x60}
      - {series: 'bulkhead_pool_takes_total{job="bulkhead",result="hit"}', values: 0+594x60}
      - {series: 'bulkhead_pool_takes_total{job="bulkhead",result="miss"}', values: 0+6x60}
      - {series: 'bulkhead_egress_alerts_total{job="bulkhead"}', values: 1x60}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 1h}

  - name: nothing reports
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="BulkheadHasNoDispatcher"}', value: 1}]

  - name: jobs wait in a fleet that has never finished one
    interval: 1m
    input_series:
      - {series: 'bulkhead_workers{job="bulkhead"}', values: 0x30}
      - {series: 'bulkhead_workers_wanted{job="bulkhead"}', values: 2x30}
      - {series: 'bulkhead_jobs_waiting{job="bulkhead"}', values: 5x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BulkheadHasNoWorker"}', value: 1}
          - {labels: '{alertname="BulkheadJobsAreStuck"}', value: 1}
          - {labels: '{alertname="BulkheadLacksWorkers"}', value: 1}

  - name: an idle fleet may have no worker
    interval: 1m
    input_series:
      - {series: 'bulkhead_workers{job="bulkhead"}', values: 0x30}
      - {series: 'bulkhead_workers_wanted{job="bulkhead"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m}

  - name: a gateway's first tripwire counts, and so does S3 that keeps failing
    interval: 1m
    input_series:
      - {series: 'bulkhead_workers{job="bulkhead"}', values: 1x30}
      - {series: 'bulkhead_egress_alerts_total{job="bulkhead"}', values: _x25 1x5}
      - {series: 'bulkhead_blob_errors_total{job="bulkhead"}', values: 0+3x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BulkheadBlobStoreFails"}', value: 1}
          - {labels: '{alertname="BulkheadTripwireWentOff"}', value: 1}
