# promtool test rules deploy/rules.test.yaml
# Samples are a minute apart. Querying ALERTS shows every rule at once, so each test also proves
# that its fault sets off no second alert.
rule_files: [helm/streamdet/monitoring/rules.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy job pages nobody
    interval: 1m
    input_series:
      - &a {series: 'streamdet_job_info{job="streamdet", instance="a", name="pumps"}', values: 1x60}
      - &a_ready {series: 'streamdet_ready{job="streamdet", instance="a"}', values: 1x60}
      - &a_scores {series: 'streamdet_records_total{job="streamdet", instance="a", result="scored"}', values: 0+6000x60}
      - {series: 'up{job="streamdet", instance="a"}', values: 1x60}
      - {series: 'streamdet_records_total{job="streamdet", instance="a", result="rejected"}', values: 0+60x60}
      - {series: 'streamdet_stalled{job="streamdet", instance="a"}', values: 0x60}
      - {series: 'streamdet_rejecting{job="streamdet", instance="a"}', values: 0x60}
      - {series: 'streamdet_lag_records{job="streamdet", instance="a", partition="0"}', values: 10+1x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 1+1x60}
      - {series: 'streamdet_incidents_open{job="streamdet", instance="a", partition="0"}', values: 0x20 1 0x38}
      - {series: 'streamdet_snapshot_age_seconds{job="streamdet", instance="a", partition="0"}', values: 59x60}
      - {series: 'streamdet_state_bytes{job="streamdet", instance="a", partition="0"}', values: 1e6x60}
    promql_expr_test:
      - &never {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: workers that vanish are one page, and a restart is none
    interval: 1m
    input_series:
      - {series: 'streamdet_job_info{job="streamdet", instance="a", name="pumps"}', values: 1x5 stale _x2 1x10 stale}
      - {series: 'streamdet_job_info{job="streamdet", instance="b", name="pumps"}', values: 1x5 stale _x2 1x10 stale}
      - {series: 'streamdet_ready{job="streamdet", instance="a"}', values: 1x5 stale _x2 1x10 stale}
      - {series: 'streamdet_ready{job="streamdet", instance="b"}', values: 1x5 stale _x2 1x10 stale}
      - {series: 'up{job="streamdet", instance="a"}', values: 1x5 0x2 1x10 0x40}
    promql_expr_test:
      - {<<: *never, eval_time: 24m}
      - expr: &paged 'count by (alertname, name) (count_over_time(ALERTS{alertstate="firing"}[1h]))'
        eval_time: 40m
        exp_samples: [{labels: '{alertname="StreamdetDown", name="pumps"}', value: 1}]

  - name: workers that never start are one page
    interval: 1m
    input_series:
      - {series: 'up{job="streamdet-pumps", instance="a"}', values: 0x60}
      - {series: 'up{job="streamdet-pumps", instance="b"}', values: 0x60}
      - {series: 'up{job="another-product", instance="c"}', values: 0x60}
    alert_rule_test:
      - alertname: StreamdetDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: streamdet-pumps, severity: critical}
            exp_annotations:
              summary: streamdet-pumps has no working worker
              action: Read a worker's last log line, which names the cause; if the job was removed on purpose, silence this for an hour.

  - name: a long warm-up on history pages nobody
    interval: 1m
    input_series:
      - *a
      - {series: 'streamdet_ready{job="streamdet", instance="a"}', values: 0x60}
      - {series: 'streamdet_replayed_records_total{job="streamdet", instance="a"}', values: 0+1e6x60}
    promql_expr_test: [*never]

  - name: a stall of all workers is one page, with its lag and old snapshots
    interval: 1m
    input_series:
      - *a
      - &b {series: 'streamdet_job_info{job="streamdet", instance="b", name="pumps"}', values: 1x60}
      - {series: 'streamdet_ready{job="streamdet", instance="a"}', values: 1x4 0x55}
      - {series: 'streamdet_stalled{job="streamdet", instance="a"}', values: 0x4 1x4 0x2 1x47}
      - {series: 'streamdet_stalled{job="streamdet", instance="b"}', values: 0x4 1x4 0x2 1x47}
      - &growing_lag {series: 'streamdet_lag_records{job="streamdet", instance="a", partition="0"}', values: 0+6000x60}
      - &growing_age {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 0+30x60}
      - &unsaved {series: 'streamdet_snapshot_age_seconds{job="streamdet", instance="a", partition="0"}', values: 0+60x60}
      - &small {series: 'streamdet_state_bytes{job="streamdet", instance="a", partition="0"}', values: 1e6x60}
    promql_expr_test:
      - expr: *paged
        eval_time: 60m
        exp_samples: [{labels: '{alertname="StreamdetStalled", name="pumps"}', value: 1}]
      # The restart in between did not end it.
      - expr: 'sum(count_over_time(ALERTS{alertstate="firing"}[570s]))'
        eval_time: 16m
        exp_samples: [{labels: '{}', value: 10}]

  - name: falling behind on many partitions is one page
    interval: 1m
    input_series:
      - *a
      - *b
      - *a_ready
      - *growing_lag
      - *growing_age
      - {series: 'streamdet_lag_records{job="streamdet", instance="b", partition="1"}', values: 0+6000x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="b", partition="1"}', values: 0+20x60}
      # A quiet partition, whose last record was old, hides nothing.
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="b", partition="2"}', values: 604800x60}
    promql_expr_test:
      - {<<: *never, eval_time: 20m}
    alert_rule_test:
      - alertname: StreamdetLagging
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: streamdet, name: pumps, severity: warning}
            exp_annotations:
              summary: pumps is 15m 0s behind and losing ground
              action: Add workers, up to one per partition, or give them more CPU.

  - name: catching up on last week pages nobody, however slowly
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *a_scores
      - {series: 'streamdet_lag_records{job="streamdet", instance="a", partition="0"}', values: 6e7-600x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 604800-6x60}
      - &open {series: 'streamdet_incidents_open{job="streamdet", instance="a", partition="0"}', values: 3x60}
    promql_expr_test: [*never]

  - name: working through one great burst pages nobody, though its records grow older
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *growing_age
      - {series: 'streamdet_lag_records{job="streamdet", instance="a", partition="0"}', values: 6e7-6e5x60}
    promql_expr_test: [*never]

  - name: last week's records, written faster than they are read, page nobody
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *a_scores
      - *growing_lag
      - *open
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 604800-3600x60}
    promql_expr_test: [*never]

  - name: an incident at the end of old records pages nobody
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *a_scores
      - *open
      - &no_lag {series: 'streamdet_lag_records{job="streamdet", instance="a", partition="0"}', values: 0x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 604800x60}
    promql_expr_test: [*never]

  - name: an incident that is still open on reaching the present pages
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *open
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 604800-30000x20 1x39}
    promql_expr_test:
      - {<<: *never, eval_time: 21m}
      - &one_incident
        expr: *paged
        eval_time: 23m
        exp_samples: [{labels: '{alertname="StreamdetIncidentOpen", name="pumps"}', value: 1}]

  - name: a clock that is hours wrong hides no incident
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *a_scores
      - *no_lag
      - *open
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 18000+0.01x60}
    promql_expr_test: [*one_incident]

  - name: incidents page from here only while no notifier delivers them
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *open
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 1x60}
      - {series: 'streamdet_notify_delivering{job="streamdet-notify", name="pumps", destination="webhook"}', values: 1x20 0x39}
      - {series: 'streamdet_notify_delivering{job="streamdet-notify", name="fans", destination="webhook"}', values: 1x60}
    promql_expr_test:
      - {<<: *never, eval_time: 21m}
      - *one_incident

  - name: many incidents are one page for each job
    interval: 1m
    input_series:
      - *a
      - *b
      - *open
      - *a_ready
      - {series: 'streamdet_job_info{job="streamdet", instance="c", name="fans"}', values: 1x60}
      - {series: 'streamdet_incidents_open{job="streamdet", instance="b", partition="1"}', values: 400x60}
      - {series: 'streamdet_incidents_open{job="streamdet", instance="c", partition="0"}', values: 1x5 0x54}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="a", partition="0"}', values: 1x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="b", partition="1"}', values: 1x60}
      - {series: 'streamdet_event_age_seconds{job="streamdet", instance="c", partition="0"}', values: 1x60}
    alert_rule_test:
      - alertname: StreamdetIncidentOpen
        eval_time: 2m
        exp_alerts:
          - &pumps_incidents
            exp_labels: {job: streamdet, name: pumps, severity: critical}
            exp_annotations:
              summary: pumps has 403 open incident(s), and no notifier is delivering
              action: List them with `streamdet incidents --name pumps`; to be paged for each by entity, run `streamdet notify`, or read its log if it runs.
          - exp_labels: {job: streamdet, name: fans, severity: critical}
            exp_annotations:
              summary: fans has 1 open incident(s), and no notifier is delivering
              action: List them with `streamdet incidents --name fans`; to be paged for each by entity, run `streamdet notify`, or read its log if it runs.
      - {alertname: StreamdetIncidentOpen, eval_time: 15m, exp_alerts: [*pumps_incidents]}

  - name: lasting rejects on many workers are one page, and a burst is none
    interval: 1m
    input_series:
      - *a
      - *b
      - *a_ready
      - *a_scores
      - {series: 'streamdet_records_total{job="streamdet", instance="a", result="rejected"}', values: 0x4 50000x14 50000+400x40}
      - {series: 'streamdet_records_total{job="streamdet", instance="b", result="rejected"}', values: 0x19 0+400x40}
    promql_expr_test:
      - {<<: *never, eval_time: 29m}
      - &one_rejecting
        expr: *paged
        eval_time: 40m
        exp_samples: [{labels: '{alertname="StreamdetRejecting", name="pumps"}', value: 1}]

  - name: a slow topic whose records are all rejected pages
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - {series: 'streamdet_rejecting{job="streamdet", instance="a"}', values: 1x60}
    promql_expr_test: [*one_rejecting]

  - name: entities that never warm up are one page, and a few among many are none
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - {series: 'streamdet_entities{job="streamdet", instance="a", state="ready"}', values: 1000x60}
      - {series: 'streamdet_starved_entities{job="streamdet", instance="a"}', values: 3x19 200x40}
    promql_expr_test:
      - {<<: *never, eval_time: 29m}
      - expr: *paged
        eval_time: 40m
        exp_samples: [{labels: '{alertname="StreamdetOutOfMemory", name="pumps"}', value: 1}]

  - name: stale snapshots are one page
    interval: 1m
    input_series:
      - *a
      - *b
      - *a_ready
      - *unsaved
      - *small
      - {series: 'streamdet_snapshot_age_seconds{job="streamdet", instance="b", partition="1"}', values: 0+60x60}
      - {series: 'streamdet_state_bytes{job="streamdet", instance="b", partition="1"}', values: 1e6x60}
    promql_expr_test:
      - {<<: *never, eval_time: 20m}
      - expr: *paged
        eval_time: 22m
        exp_samples: [{labels: '{alertname="StreamdetSnapshotsStale", name="pumps"}', value: 1}]

  - name: large models may be saved rarely
    interval: 1m
    input_series:
      - *a
      - *a_ready
      - *unsaved
      - {series: 'streamdet_state_bytes{job="streamdet", instance="a", partition="0"}', values: 4e9x60}
    promql_expr_test: [*never]
