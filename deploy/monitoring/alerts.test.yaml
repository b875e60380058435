# Every alert is quiet while its series are healthy, up to minute 20, and fires after they turn.
rule_files: [../helm/fanfare/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      # One has no pods left, and the other's wait for a dependency.
      - { series: 'up{job="fanfare/dm-api"}', values: 1x20 stale }
      - { series: 'fanfare_ready{job="fanfare/dm-api"}', values: 1x20 stale }
      - { series: 'up{job="fanfare/shard-writer"}', values: 1x40 }
      - { series: 'fanfare_ready{job="fanfare/shard-writer"}', values: 1x20 0x20 }
    alert_rule_test:
      - { alertname: FanfareServiceDown, eval_time: 19m }
      - alertname: FanfareServiceDown
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/dm-api, severity: critical }
            exp_annotations:
              summary: No replica of fanfare/dm-api is ready
              runbook_url: docs/operations/runbook.md#a-service-is-down
          - exp_labels: { job: fanfare/shard-writer, severity: critical }
            exp_annotations:
              summary: No replica of fanfare/shard-writer is ready
              runbook_url: docs/operations/runbook.md#a-service-is-down
  - interval: 1m
    input_series:
      - { series: 'fanfare_http_requests_total{job="fanfare/dm-api",status="200"}', values: 0+1000x40 }
      - { series: 'fanfare_http_requests_total{job="fanfare/dm-api",status="503"}', values: 0+1x20 120+100x19 }
    alert_rule_test:
      - { alertname: FanfareRequestsFailing, eval_time: 19m }
      - alertname: FanfareRequestsFailing
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/dm-api, severity: critical }
            exp_annotations:
              summary: Over 1% of requests to fanfare/dm-api fail
              runbook_url: docs/operations/runbook.md#requests-are-failing
  - interval: 1m
    input_series:
      - { series: 'fanfare_http_request_seconds_bucket{route="/v1/messages",le="0.1"}', values: 0+100x20 2000x20 }
      - { series: 'fanfare_http_request_seconds_bucket{route="/v1/messages",le="1"}', values: 0+100x40 }
      - { series: 'fanfare_http_request_seconds_bucket{route="/v1/messages",le="+Inf"}', values: 0+100x40 }
    alert_rule_test:
      - { alertname: FanfareChatSlow, eval_time: 19m }
      - alertname: FanfareChatSlow
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The p99 of chat sends is over half a second
              runbook_url: docs/operations/runbook.md#chat-is-slow
  - interval: 1m
    input_series:
      - { series: 'fanfare_planner_leading{pod="a"}', values: 1x20 0x20 }
      - { series: 'fanfare_planner_leading{pod="b"}', values: 0x40 }
    alert_rule_test:
      - { alertname: FanfareNoPlannerLeads, eval_time: 19m }
      - alertname: FanfareNoPlannerLeads
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No planner holds the lease
              runbook_url: docs/operations/runbook.md#no-planner-leads
  - interval: 1m
    input_series:
      - { series: 'fanfare_pace_limited{reason="writers"}', values: 1x40 }
      - { series: 'fanfare_pace_recipients_per_second', values: 90000x20 0x20 }
    alert_rule_test:
      - { alertname: FanfareSendingStalled, eval_time: 19m }
      - alertname: FanfareSendingStalled
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Broadcasts are waiting, and no writer makes progress
              runbook_url: docs/operations/runbook.md#sending-has-stalled
  - interval: 1m
    input_series:
      - { series: 'fanfare_pace_limited{reason="brake"}', values: 0x20 1x20 }
    alert_rule_test:
      - { alertname: FanfareBrakeOn, eval_time: 19m }
      - alertname: FanfareBrakeOn
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The brake has been on for 15 minutes
              runbook_url: docs/operations/runbook.md#the-brake-is-on
  - interval: 1m
    input_series:
      - { series: 'fanfare_kafka_lag_records{topic="like-events"}', values: 50x20 200000x20 }
    alert_rule_test:
      - { alertname: FanfareConsumerLagging, eval_time: 19m }
      - alertname: FanfareConsumerLagging
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: like-events, severity: warning }
            exp_annotations:
              summary: The consumers of like-events are far behind
              runbook_url: docs/operations/runbook.md#a-consumer-is-behind
  - interval: 1m
    input_series:
      - { series: 'fanfare_kafka_retries_total{topic="packets"}', values: 0x20 0+30x20 }
    alert_rule_test:
      - { alertname: FanfareConsumerStuck, eval_time: 19m }
      - alertname: FanfareConsumerStuck
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: packets, severity: critical }
            exp_annotations:
              summary: Batches of packets keep failing
              runbook_url: docs/operations/runbook.md#a-consumer-is-behind
  - interval: 1m
    input_series:
      - { series: 'fanfare_dead_letters_total{topic="broadcast-requests",cause="fault"}', values: 0x20 1x20 }
      - { series: 'fanfare_dead_letters_total{topic="message-requests",cause="refusal"}', values: 0+1x40 }
    alert_rule_test:
      - { alertname: FanfareDeadLetters, eval_time: 19m }
      - alertname: FanfareDeadLetters
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: broadcast-requests, severity: warning }
            exp_annotations:
              summary: Records of broadcast-requests were dead-lettered
              runbook_url: docs/operations/runbook.md#there-are-dead-letters
  - interval: 1m
    input_series:
      - { series: 'fanfare_mysql_pool_wait_seconds_bucket{job="fanfare/dm-api",lane="reads",le="0.1"}', values: 0+100x20 2000x20 }
      - { series: 'fanfare_mysql_pool_wait_seconds_bucket{job="fanfare/dm-api",lane="reads",le="1"}', values: 0+100x40 }
      - { series: 'fanfare_mysql_pool_wait_seconds_bucket{job="fanfare/dm-api",lane="reads",le="+Inf"}', values: 0+100x40 }
    alert_rule_test:
      - { alertname: FanfarePoolExhausted, eval_time: 19m }
      - alertname: FanfarePoolExhausted
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/dm-api, lane: reads, severity: warning }
            exp_annotations:
              summary: fanfare/dm-api waits for MySQL connections
              runbook_url: docs/operations/runbook.md#a-pool-is-exhausted
  - interval: 1m
    input_series:
      - { series: 'fanfare_redis_up{job="fanfare/counter-service"}', values: 1x20 0x20 }
    alert_rule_test:
      - { alertname: FanfareRedisAway, eval_time: 19m }
      - alertname: FanfareRedisAway
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/counter-service, severity: warning }
            exp_annotations:
              summary: fanfare/counter-service has lost Redis
              runbook_url: docs/operations/runbook.md#redis-is-away
  - interval: 1m
    input_series:
      # It comes and goes, and is up at each scrape.
      - { series: 'fanfare_redis_up{job="fanfare/counter-service"}', values: 1x40 }
      - { series: 'fanfare_failing{job="fanfare/counter-service",what="Redis"}', values: 0x20 1x20 }
    alert_rule_test:
      - { alertname: FanfareRedisAway, eval_time: 19m }
      - alertname: FanfareRedisAway
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/counter-service, severity: warning }
            exp_annotations:
              summary: "fanfare/counter-service has lost Redis"
              runbook_url: docs/operations/runbook.md#redis-is-away
  - interval: 1m
    input_series:
      - { series: 'fanfare_kafka_stalled_seconds{topic="like-events"}', values: 0x20 60+60x19 }
      - { series: 'fanfare_kafka_stalled_seconds{topic="message-requests"}', values: 0+60x40 }
      - { series: 'fanfare_pace_limited{reason="brake"}', values: 1x40 }
    alert_rule_test:
      - { alertname: FanfareConsumerStalled, eval_time: 19m }
      - alertname: FanfareConsumerStalled
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: like-events, severity: critical }
            exp_annotations:
              summary: "Records of like-events wait, and a consumer has handled none for 5 minutes"
              runbook_url: docs/operations/runbook.md#a-consumer-is-behind
  - interval: 1m
    input_series:
      - { series: 'fanfare_kafka_stalled_seconds{topic="message-requests"}', values: 0x20 60+60x19 }
      - { series: 'fanfare_pace_limited{reason="brake"}', values: 0x40 }
    alert_rule_test:
      - { alertname: FanfareConsumerStalled, eval_time: 19m }
      - alertname: FanfareConsumerStalled
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: message-requests, severity: critical }
            exp_annotations:
              summary: "Records of message-requests wait, and a consumer has handled none for 5 minutes"
              runbook_url: docs/operations/runbook.md#a-consumer-is-behind
  - interval: 1m
    input_series:
      # A planner that no longer leads stays at 0.
      - { series: 'fanfare_kafka_joined{topic="message-requests",pod="a"}', values: 1x20 0x20 }
      - { series: 'fanfare_kafka_joined{topic="message-requests",pod="b"}', values: 0x40 }
    alert_rule_test:
      - { alertname: FanfareConsumerCannotJoin, eval_time: 19m }
      - alertname: FanfareConsumerCannotJoin
        eval_time: 39m
        exp_alerts:
          - exp_labels: { topic: message-requests, severity: critical }
            exp_annotations:
              summary: "No consumer of message-requests is in its group"
              runbook_url: docs/operations/runbook.md#a-consumer-cannot-join
  - interval: 1m
    input_series:
      - { series: 'fanfare_failing{job="fanfare/dm-api",what="Kafka"}', values: 0x16 1x1 0x1 1x20 }
      - { series: 'fanfare_failing{job="fanfare/dm-api",what="the table inbox_07"}', values: 1x40 }
      - { series: 'fanfare_failing{job="fanfare/counter-service",what="Redis"}', values: 1x40 }
    alert_rule_test:
      - { alertname: FanfareKeepsFailing, eval_time: 19m }
      - alertname: FanfareKeepsFailing
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/dm-api, what: Kafka, severity: critical }
            exp_annotations:
              summary: "In fanfare/dm-api, this keeps failing: Kafka"
              runbook_url: docs/operations/runbook.md#something-keeps-failing
  - interval: 1m
    input_series:
      - { series: 'fanfare_mysql_shards_set_aside{tables="inbox",server="db:3306/fanfare"}', values: 0x20 2x20 }
    alert_rule_test:
      - { alertname: FanfareShardsSetAside, eval_time: 19m }
      - alertname: FanfareShardsSetAside
        eval_time: 39m
        exp_alerts:
          - exp_labels: { tables: inbox, server: "db:3306/fanfare", severity: critical }
            exp_annotations:
              summary: "Some inbox tables on db:3306/fanfare are locked"
              runbook_url: docs/operations/runbook.md#a-table-is-locked
  - interval: 1m
    input_series:
      - { series: 'fanfare_http_bytes_in_flight{job="fanfare/dm-api",pod="a"}', values: 10x16 100 10x2 72x20 }
      - { series: 'fanfare_http_bytes_in_flight_limit{job="fanfare/dm-api",pod="a"}', values: 100x40 }
    alert_rule_test:
      - { alertname: FanfareMemoryBudgetFull, eval_time: 19m }
      - alertname: FanfareMemoryBudgetFull
        eval_time: 39m
        exp_alerts:
          - exp_labels: { job: fanfare/dm-api, severity: warning }
            exp_annotations:
              summary: "A replica of fanfare/dm-api has little room for more bodies and replies"
              runbook_url: docs/operations/runbook.md#the-memory-budget-is-full
  - interval: 1m
    input_series:
      - { series: 'fanfare_planner_parked_sends', values: 0x20 40x20 }
    alert_rule_test:
      - { alertname: FanfareSendsParked, eval_time: 19m }
      - alertname: FanfareSendsParked
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "Queued sends have been waiting for a shard or a server for 15 minutes"
              runbook_url: docs/operations/runbook.md#sends-are-parked
  - interval: 1m
    input_series:
      - { series: fanfare_on_read_deferred_total, values: 0+1x20 600+600x19 }
    alert_rule_test:
      - { alertname: FanfareFirstReadsDeferred, eval_time: 19m }
      - alertname: FanfareFirstReadsDeferred
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Readers keep going without their sends on read
              runbook_url: docs/operations/runbook.md#first-reads-are-deferred
  - interval: 1m
    input_series:
      - { series: 'fanfare_jobs_stuck{kind="likes erasure"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: FanfareJobsStuck, eval_time: 19m }
      - alertname: FanfareJobsStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, kind: likes erasure }
            exp_annotations:
              summary: "A background job is getting nowhere: likes erasure"
              runbook_url: docs/operations/runbook.md#a-job-is-stuck
  - interval: 1m
    input_series:
      - { series: fanfare_like_damaged_blocks_total, values: 0x20 1x20 }
    alert_rule_test:
      - { alertname: FanfareDamagedLikes, eval_time: 19m }
      - alertname: FanfareDamagedLikes
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A block of packed likes is damaged, and is being healed
              runbook_url: docs/operations/runbook.md#a-block-of-likes-is-damaged
  - interval: 1m
    input_series:
      - { series: fanfare_shard_move_stage, values: 0 1 2 3x10 0 1 2x5 }
    alert_rule_test:
      - { alertname: FanfareMoveAtFence, eval_time: 3m }
      - { alertname: FanfareMoveAtFence, eval_time: 10m }
      - alertname: FanfareMoveAtFence
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A move of shards stands at its fence, so their requests fail
              runbook_url: docs/operations/runbook.md#a-move-of-shards-is-unfinished
  - interval: 1m
    input_series:
      - { series: 'fanfare_journal_lag_entries{job="fanfare/dm-api"}', values: 0 3 0x8 40x20 }
    alert_rule_test:
      - { alertname: FanfareJournalBehind, eval_time: 19m }
      - alertname: FanfareJournalBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical, job: fanfare/dm-api }
            exp_annotations:
              summary: A MySQL server may lack erasures, cancels or recalls
              runbook_url: docs/operations/runbook.md#the-journal-is-behind

  - name: a group's outbox that a shard does not take
    interval: 1m
    input_series:
      - series: fanfare_event_outbox_lag_seconds{job="fanfare/dm-api"}
        values: 0x5 61+60x10
    alert_rule_test:
      - { alertname: FanfareGroupsBehind, eval_time: 9m }
      - alertname: FanfareGroupsBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Some members of groups are not getting their messages
              runbook_url: docs/operations/runbook.md#groups-are-behind

  - name: the device port fails while the first port is well
    interval: 1m
    input_series:
      - { series: 'fanfare_http_requests_total{job="fanfare/dm-api",status="200"}', values: 0+100000x40 }
      - { series: 'fanfare_device_requests_total{job="fanfare/dm-api",status="200"}', values: 0+1000x40 }
      - { series: 'fanfare_device_requests_total{job="fanfare/dm-api",status="429"}', values: 0+500x40 }
      - { series: 'fanfare_device_requests_total{job="fanfare/dm-api",status="503"}', values: 0+1x20 120+100x19 }
    alert_rule_test:
      - { alertname: FanfareDeviceRequestsFailing, eval_time: 19m }
      - { alertname: FanfareRequestsFailing, eval_time: 39m }
      - alertname: FanfareDeviceRequestsFailing
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Over 1% of requests from devices fail
              runbook_url: docs/operations/runbook.md#requests-from-devices-are-failing

  - name: a backend begins to sign with an unknown secret, while one user floods throughout
    interval: 1m
    input_series:
      - { series: 'fanfare_device_requests_total{job="fanfare/dm-api"}', values: 0+6000x40 }
      - { series: 'fanfare_device_refusals_total{reason="rate_limited"}', values: 0+2000x40 }
      - { series: 'fanfare_device_refusals_total{reason="unauthorized"}', values: 0+100x20 5000+3000x19 }
    alert_rule_test:
      - { alertname: FanfareDeviceTokensRefused, eval_time: 19m }
      - alertname: FanfareDeviceTokensRefused
        eval_time: 39m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over a quarter of requests from devices have a token that is refused
              runbook_url: docs/operations/runbook.md#tokens-are-refused

  - name: a quiet device port that gets only a few bad tokens
    interval: 1m
    input_series:
      - { series: 'fanfare_device_requests_total{job="fanfare/dm-api"}', values: 0+10x40 }
      - { series: 'fanfare_device_refusals_total{reason="unauthorized"}', values: 0+10x40 }
    alert_rule_test:
      - { alertname: FanfareDeviceTokensRefused, eval_time: 39m }
