# runbook_url is relative to this repository, and dashboard_url to Grafana. Put your own addresses in front.
# Long tasks are what a pool's worker is for, so a loop that does not serve raises no alert about its own time.
groups:
  - name: loopscope
    rules:
      # A stall that began in the loop's first 15 s is start-up, until it has lasted two minutes.
      - alert: LoopBlocked
        expr: >-
          loopscope_blocked_seconds > 2
          and (loopscope_uptime_seconds - loopscope_blocked_seconds > 15 or loopscope_blocked_seconds > 120)
          unless loopscope_loop_serves == 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} has been blocked for {{ $value | humanizeDuration }}'
          runbook_url: docs/runbook.md#loopblocked
          dashboard_url: &loop >-
            /d/loopscope-loop?var-service={{ $labels.service_name | urlquery }}&var-instance={{ $labels.instance | urlquery }}&var-process={{ $labels.process }}&var-loop={{ $labels.loop }}

      # Each `for` below outlasts its window, so one burst, as after a start, raises nothing.
      - alert: LoopStallsOften
        expr: >-
          sum without (cause) (increase(loopscope_stalls_total{cause!~"cpu_starved|suspended"}[5m])) > 10
          unless loopscope_loop_serves == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} stalls again and again'
          runbook_url: docs/runbook.md#loopstallsoften
          dashboard_url: *loop

      - alert: LoopTimersLate
        expr: >-
          histogram_quantile(0.99, rate(loopscope_timer_lateness_seconds_bucket[5m])) > 0.1
          unless loopscope_loop_serves == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} fires its timers late'
          runbook_url: docs/runbook.md#looptimerslate
          dashboard_url: *loop

      - alert: LoopSaturated
        expr: >-
          rate(loopscope_busy_seconds_total[5m]) > 0.9
          unless loopscope_loop_serves == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} is almost never idle'
          runbook_url: docs/runbook.md#loopsaturated
          dashboard_url: *loop

      # A pool that is stuck finishes no wait, so its depth counts too.
      - alert: LoopThreadPoolBacklog
        expr: >-
          histogram_quantile(0.99, rate(loopscope_thread_pool_wait_seconds_bucket[5m])) > 0.25
          or max without (queue) (min_over_time(loopscope_queue_depth{queue="thread_pool"}[5m])) > 128
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} waits for the thread pool'
          runbook_url: docs/runbook.md#loopthreadpoolbacklog
          dashboard_url: *loop

      # These go by what survives a full collection, not by the sawtooth of what is in use. A leak rises in both windows,
      # while a cache that has been filled once drops out of the short one.
      - alert: LoopHeapNearlyFull
        expr: >-
          loopscope_heap_live_bytes / loopscope_heap_live_limit_bytes > 0.8
          or predict_linear(loopscope_heap_live_bytes[30m], 1800) / loopscope_heap_live_limit_bytes > 1
          and predict_linear(loopscope_heap_live_bytes[6m], 1800) / loopscope_heap_live_limit_bytes > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} will soon run out of heap'
          runbook_url: docs/runbook.md#loopheapnearlyfull
          dashboard_url: *loop

      - alert: LoopLosingTimeToGc
        expr: >-
          sum without (kind) (rate(loopscope_gc_seconds_total[5m])) > 0.2
          unless loopscope_loop_serves == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} is paused for garbage collection {{ $value | humanizePercentage }} of the time'
          runbook_url: docs/runbook.md#looplosingtimetogc
          dashboard_url: *loop

      - alert: LoopStarvedOfCpu
        expr: >-
          sum without (cause) (increase(loopscope_stalls_total{cause="cpu_starved"}[5m])) > 5
          unless loopscope_loop_serves == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} {{ $labels.process }}/{{ $labels.loop }} on {{ $labels.instance }} stalls for want of a core'
          runbook_url: docs/runbook.md#loopstarvedofcpu
          dashboard_url: *loop

      - alert: LoopscopeAgentDown
        expr: >-
          up{job=~".*loopscope.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The agent on {{ $labels.instance }} does not answer'
          runbook_url: docs/runbook.md#loopscopeagentdown

      - alert: LoopscopeNoLoopAttached
        expr: >-
          max_over_time(loopscope_agent_loops[1m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The agent on {{ $labels.instance }} is watching nothing'
          runbook_url: docs/runbook.md#loopscopenoloopattached

      - alert: LoopscopeDroppingData
        expr: >-
          sum by (job, instance) (increase(loopscope_dropped_events_total[5m])) > 0
          or sum by (job, instance) (increase(loopscope_agent_otlp_dropped_spans_total{reason!="rate_limit"}[5m])) > 0
          or sum by (job, instance) (increase(loopscope_agent_refusals_total[5m])) > 0
          or sum by (job, instance) (increase(loopscope_agent_dropped_incidents_total[5m])) > 0
          or min by (job, instance) (loopscope_agent_store_healthy) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The agent on {{ $labels.instance }} is losing data'
          runbook_url: docs/runbook.md#loopscopedroppingdata
