# The rules expect the scrape jobs `threatweave` and `triton`.
groups:
  - name: threatweave
    rules:
      # A stopped container leaves DNS, so its `up` goes missing rather than to 0.
      - alert: ThreatweaveNoWorker
        expr: absent(up{job="threatweave"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Its last log line says why it stopped.

      - alert: ThreatweaveWorkerNotReady
        expr: threatweave_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz says what it waits for."

      - alert: ThreatweaveWorkerRestarting
        expr: changes(process_start_time_seconds{job="threatweave"}[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Its log says why."

      # A worker with nothing to do makes no progress either, so lag is part of the test.
      - alert: ThreatweaveStalled
        expr: >-
          sum by (instance) (threatweave_consumer_lag) > 0
          and on (instance) time() - threatweave_last_progress_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has messages waiting and finishes none."

      # Through a rebalance, two workers can report one partition.
      - record: threatweave:consumer_lag:sum
        expr: sum(max by (topic, partition) (threatweave_consumer_lag))

      - alert: ThreatweaveFallingBehind
        expr: threatweave:consumer_lag:sum > 1000 and deriv(threatweave:consumer_lag:sum[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog keeps growing. Add capacity to the slowest stage.

      - alert: ThreatweaveDeadLetters
        expr: >-
          sum(increase(threatweave_dead_letters_total[15m]))
          > 0.05 * sum(increase(threatweave_documents_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over one message in twenty is set aside. `threatweave tail dead-letters` says why.

      # The gauge drops between two holds, while some messages are tried.
      - alert: ThreatweaveTopicHeld
        expr: max by (topic) (max_over_time(threatweave_topic_held[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }} gives mostly dead letters. Check its producer and settings."

      - alert: ThreatweaveTritonDown
        expr: absent(up{job="triton"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Triton server answers. Messages wait in Kafka meanwhile.

      - alert: ThreatweaveTritonErrors
        expr: sum(rate(threatweave_triton_errors_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls to Triton keep failing.

      - alert: ThreatweaveMixedModels
        expr: count by (model) (count by (model, version) (threatweave_model_info)) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Workers run different versions of {{ $labels.model }}. Finish the rollout."

      # With clusters turned off there never was a writer, and this stays quiet.
      - alert: ThreatweaveNoClusterWriter
        expr: >-
          max(threatweave_cluster_writer) == 0
          and max(max_over_time(threatweave_cluster_writer[7d])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker writes clusters. Evidence waits in Kafka meanwhile.

      - alert: ThreatweaveNoIndicatorWriter
        expr: >-
          max(threatweave_indicator_writer) == 0
          and max(max_over_time(threatweave_indicator_writer[7d])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker writes indicators, so none is added, expired or withdrawn.

      - alert: ThreatweaveGiantCluster
        expr: max(threatweave_largest_cluster_size) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A cluster has over 100 members. A shared identifier may be joining strangers.
