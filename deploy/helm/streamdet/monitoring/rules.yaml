# Needs Prometheus 2.42 or later.
#
# Every rule takes the job's name from streamdet_job_info and aggregates by it, so that one fault
# is one alert however many workers, partitions or entities share it.
groups:
  - name: streamdet
    rules:
      - alert: StreamdetDown
        # A worker that never started has told nobody its job's name, so its scrape job stands in.
        expr: |
          (
            group by (namespace, job, name) (last_over_time(streamdet_job_info[1h]))
            unless group by (namespace, job, name) (
              last_over_time(streamdet_job_info[10m]) and on (job, instance) (
                streamdet_ready == 1
                or rate(streamdet_replayed_records_total[2m]) > 0
                or max_over_time(streamdet_stalled[10m]) == 1
              )
            )
          )
          or (
            max by (namespace, job) (up{job=~".*streamdet.*"}) == 0
            unless on (namespace, job) last_over_time(streamdet_job_info[1h])
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.name $labels.job }} has no working worker"
          action: Read a worker's last log line, which names the cause; if the job was removed on purpose, silence this for an hour.

      - alert: StreamdetStalled
        expr: |
          group by (namespace, job, name) (
            streamdet_job_info and on (job, instance) streamdet_stalled == 1
          )
        for: 1m
        # A restart clears the gauge, though perhaps not its cause.
        keep_firing_for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} has input waiting and makes no progress"
          action: Read the worker's log for what it waits on, usually Kafka or the Schema Registry; a restart loses nothing.

      - alert: StreamdetLagging
        # Both the delay and the backlog must grow: while catching up, at least one shrinks.
        expr: |
          max by (namespace, job, name) (
            max by (namespace, job, name, partition) (
              streamdet_event_age_seconds * on (job, instance) group_left (name) streamdet_job_info
            ) > 300
            > max by (namespace, job, name, partition) (
              streamdet_event_age_seconds offset 10m
              * on (job, instance) group_left (name) streamdet_job_info offset 10m
            )
          )
          and sum by (namespace, job, name) (
            streamdet_lag_records * on (job, instance) group_left (name) streamdet_job_info
          ) > sum by (namespace, job, name) (
            streamdet_lag_records offset 10m
            * on (job, instance) group_left (name) streamdet_job_info offset 10m
          )
          unless on (namespace, job, name) (
            streamdet_job_info and on (job, instance) max_over_time(streamdet_stalled[10m]) == 1
          )
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is {{ $value | humanizeDuration }} behind and losing ground"
          action: Add workers, up to one per partition, or give them more CPU.

      - alert: StreamdetRejecting
        # The gauge covers a topic that is too slow for a rate.
        expr: |
          group by (namespace, job, name) (
            sum by (namespace, job, name) (
              rate(streamdet_records_total{result="rejected"}[5m])
              * on (job, instance) group_left (name) streamdet_job_info
            ) > 0.05 * sum by (namespace, job, name) (
              rate(streamdet_records_total{result!="skipped"}[5m])
              * on (job, instance) group_left (name) streamdet_job_info
            )
            or (streamdet_job_info and on (job, instance) streamdet_rejecting == 1)
          )
        for: 10m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} rejects over 5% of its records"
          action: Read the reasons in the topic {{ $labels.name }}.rejects, then mend the producer or the input settings.

      - alert: StreamdetOutOfMemory
        expr: |
          sum by (namespace, job, name) (
            streamdet_starved_entities * on (job, instance) group_left (name) streamdet_job_info
          ) > 0.01 * sum by (namespace, job, name) (
            streamdet_entities{state="ready"} * on (job, instance) group_left (name) streamdet_job_info
          )
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} evicts entities before they warm up, and misses their faults"
          action: Raise state.max_memory, and the workers' memory limit with it.

      - alert: StreamdetSnapshotsStale
        # Large models are saved less often, by up to a second for each MiB.
        expr: |
          max by (namespace, job, name) (
            (streamdet_snapshot_age_seconds > 900 + streamdet_state_bytes / 2^20)
            * on (job, instance) group_left (name) streamdet_job_info
          )
          unless on (namespace, job, name) (
            streamdet_job_info and on (job, instance) max_over_time(streamdet_stalled[10m]) == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} has not saved its models for {{ $value | humanizeDuration }}"
          action: Look in the log for failed commits to {{ $labels.name }}.state, and see that state.snapshot_interval is under 15m.

      - alert: StreamdetIncidentOpen
        # Stands in for `streamdet notify`, and keeps quiet while that delivers, so none pages twice.
        # Only partitions that are at the present count: their records are recent or, as with a
        # clock that is set wrong, keep coming equally late to a worker that has no backlog.
        expr: |
          sum by (namespace, job, name) (
            (
              streamdet_incidents_open > 0 and (
                streamdet_event_age_seconds < 900
                or (
                  abs(streamdet_event_age_seconds - streamdet_event_age_seconds offset 10m) < 300
                  and changes(streamdet_event_age_seconds[5m]) > 0
                  and streamdet_lag_records < on (job, instance) group_left ()
                    60 * sum by (job, instance) (rate(streamdet_records_total[5m]))
                )
              )
            ) * on (job, instance) group_left (name) streamdet_job_info
          )
          unless on (namespace, name) streamdet_notify_delivering == 1
        for: 1m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} has {{ $value }} open incident(s), and no notifier is delivering"
          action: List them with `streamdet incidents --name {{ $labels.name }}`; to be paged for each by entity, run `streamdet notify`, or read its log if it runs.
