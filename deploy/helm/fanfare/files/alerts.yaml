groups:
  - name: fanfare
    rules:
      - alert: FanfareServiceDown
        expr: count by (job) (last_over_time(up{job=~"fanfare/.*"}[6h])) unless sum by (job) (fanfare_ready) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.job }} is ready"
          runbook_url: docs/operations/runbook.md#a-service-is-down
      - alert: FanfareRequestsFailing
        expr: sum by (job) (rate(fanfare_http_requests_total{status=~"5.."}[5m])) / sum by (job) (rate(fanfare_http_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of requests to {{ $labels.job }} fail"
          runbook_url: docs/operations/runbook.md#requests-are-failing
      - alert: FanfareDeviceRequestsFailing
        expr: sum(rate(fanfare_device_requests_total{status=~"5.."}[5m])) / sum(rate(fanfare_device_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of requests from devices fail
          runbook_url: docs/operations/runbook.md#requests-from-devices-are-failing
      # Anyone can send a bad token, so a few on a quiet port are no cause for an alert.
      - alert: FanfareDeviceTokensRefused
        expr: sum(rate(fanfare_device_refusals_total{reason=~"unauthorized|token_expired"}[5m])) > 1 > 0.25 * sum(rate(fanfare_device_requests_total[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a quarter of requests from devices have a token that is refused
          runbook_url: docs/operations/runbook.md#tokens-are-refused
      - alert: FanfareChatSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(fanfare_http_request_seconds_bucket{route="/v1/messages"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The p99 of chat sends is over half a second"
          runbook_url: docs/operations/runbook.md#chat-is-slow
      - alert: FanfareNoPlannerLeads
        expr: max(fanfare_planner_leading) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No planner holds the lease"
          runbook_url: docs/operations/runbook.md#no-planner-leads
      - alert: FanfareSendingStalled
        expr: max(fanfare_pace_limited{reason="writers"}) == 1 and max(fanfare_pace_recipients_per_second) < 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Broadcasts are waiting, and no writer makes progress"
          runbook_url: docs/operations/runbook.md#sending-has-stalled
      - alert: FanfareFirstReadsDeferred
        expr: sum(rate(fanfare_on_read_deferred_total[2m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Readers keep going without their sends on read"
          runbook_url: docs/operations/runbook.md#first-reads-are-deferred
      - alert: FanfareBrakeOn
        expr: max(fanfare_pace_limited{reason="brake"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The brake has been on for 15 minutes"
          runbook_url: docs/operations/runbook.md#the-brake-is-on
      - alert: FanfareConsumerLagging
        expr: sum by (topic) (fanfare_kafka_lag_records) > 100000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The consumers of {{ $labels.topic }} are far behind"
          runbook_url: docs/operations/runbook.md#a-consumer-is-behind
      - alert: FanfareConsumerStuck
        expr: sum by (topic) (rate(fanfare_kafka_retries_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Batches of {{ $labels.topic }} keep failing"
          runbook_url: docs/operations/runbook.md#a-consumer-is-behind
      # The brake holds queued single sends on purpose.
      - alert: FanfareConsumerStalled
        expr: max by (topic) (fanfare_kafka_stalled_seconds) > 300 unless on (topic) label_replace(max(fanfare_pace_limited{reason="brake"}) == 1, "topic", "message-requests", "", "") unless on (topic) label_replace(max(fanfare_pace_limited{reason="brake"}) == 1, "topic", "broadcast-triggers", "", "")
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Records of {{ $labels.topic }} wait, and a consumer has handled none for 5 minutes"
          runbook_url: docs/operations/runbook.md#a-consumer-is-behind
      - alert: FanfareConsumerCannotJoin
        expr: max by (topic) (fanfare_kafka_joined) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No consumer of {{ $labels.topic }} is in its group"
          runbook_url: docs/operations/runbook.md#a-consumer-cannot-join
      - alert: FanfareDeadLetters
        expr: sum by (topic) (increase(fanfare_dead_letters_total{cause!="refusal"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Records of {{ $labels.topic }} were dead-lettered"
          runbook_url: docs/operations/runbook.md#there-are-dead-letters
      - alert: FanfarePoolExhausted
        expr: histogram_quantile(0.9, sum by (le, job, lane) (rate(fanfare_mysql_pool_wait_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} waits for MySQL connections"
          runbook_url: docs/operations/runbook.md#a-pool-is-exhausted
      - alert: FanfareRedisAway
        expr: min by (job) (fanfare_redis_up) == 0 or max by (job) (fanfare_failing{what="Redis"}) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has lost Redis"
          runbook_url: docs/operations/runbook.md#redis-is-away
      # Redis and locked tables have alerts of their own.
      - alert: FanfareKeepsFailing
        expr: max by (job, what) (fanfare_failing{what!~"Redis|the table .*"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "In {{ $labels.job }}, this keeps failing: {{ $labels.what }}"
          runbook_url: docs/operations/runbook.md#something-keeps-failing
      - alert: FanfareShardsSetAside
        expr: max by (tables, server) (fanfare_mysql_shards_set_aside) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Some {{ $labels.tables }} tables on {{ $labels.server }} are locked"
          runbook_url: docs/operations/runbook.md#a-table-is-locked
      - alert: FanfareMemoryBudgetFull
        # Large requests are refused from three quarters on.
        expr: max by (job) (avg_over_time(fanfare_http_bytes_in_flight[5m]) / fanfare_http_bytes_in_flight_limit) > 0.6
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A replica of {{ $labels.job }} has little room for more bodies and replies"
          runbook_url: docs/operations/runbook.md#the-memory-budget-is-full
      - alert: FanfareSendsParked
        expr: max(fanfare_planner_parked_sends) > 0 or max(fanfare_planner_parked_triggers) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Queued sends have been waiting for a shard or a server for 15 minutes"
          runbook_url: docs/operations/runbook.md#sends-are-parked
      - alert: FanfareJobsStuck
        expr: max by (kind) (fanfare_jobs_stuck) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A background job is getting nowhere: {{ $labels.kind }}"
          runbook_url: docs/operations/runbook.md#a-job-is-stuck
      - alert: FanfareMoveAtFence
        expr: max(fanfare_shard_move_stage == 2)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A move of shards stands at its fence, so their requests fail
          runbook_url: docs/operations/runbook.md#a-move-of-shards-is-unfinished
      - alert: FanfareJournalBehind
        expr: min by (job) (fanfare_journal_lag_entries) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A MySQL server may lack erasures, cancels or recalls
          runbook_url: docs/operations/runbook.md#the-journal-is-behind
      - alert: FanfareGroupsBehind
        expr: max(fanfare_event_outbox_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Some members of groups are not getting their messages
          runbook_url: docs/operations/runbook.md#groups-are-behind
      - alert: FanfareDamagedLikes
        expr: sum(increase(fanfare_like_damaged_blocks_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A block of packed likes is damaged, and is being healed
          runbook_url: docs/operations/runbook.md#a-block-of-likes-is-damaged
