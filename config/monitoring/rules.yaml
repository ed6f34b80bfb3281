# Each alert has a row in docs/operating.md. troth doctor gives the cause, and the way out.
# The series of libraries are told from other programs' by the troth_build_info beside them.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: troth
spec:
  groups:
    - name: troth
      rules:
        - alert: TrothNoLeader
          expr: absent(troth_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No manager leads, or none can be scraped, so nothing is reconciled."
        - alert: TrothOneReplica
          expr: count(troth_build_info) < 2
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Only one manager is running."
        - alert: TrothQueueBacklog
          expr: sum by (controller) (workqueue_depth and on (job, instance) troth_build_info) > 100
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The queue of {{ $labels.controller }} has held over 100 objects for 15 minutes."
        - alert: TrothReconcileErrors
          expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total[5m]) and on (job, instance) troth_build_info) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "The controller {{ $labels.controller }} keeps failing; see the manager's log."
        - alert: TrothPromiseNotReady
          expr: max by (promise) (troth_promise_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Promise {{ $labels.promise }} is not ready."
        - alert: TrothRequestsNotReady
          expr: max by (promise, state) (troth_request_oldest_seconds{state=~"pending|failing"}) > 1800
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "A request of {{ $labels.promise }} has been {{ $labels.state }} for over 30 minutes."
        - alert: TrothDeletionStuck
          expr: max by (promise) (troth_request_oldest_seconds{state="deleting"}) > 1800
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "A request of {{ $labels.promise }} has been deleting for over 30 minutes."
        - alert: TrothRequestsSlow
          expr: histogram_quantile(0.9, sum by (promise, le) (rate(troth_request_ready_duration_seconds_bucket[30m]))) > 600
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "A tenth of the requests of {{ $labels.promise }} take over 10 minutes to become ready."
        - alert: TrothRunsFailing
          expr: sum by (promise) (increase(troth_pipeline_runs_total{result="failed"}[30m])) > 3
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "Over three pipeline runs of {{ $labels.promise }} have failed in 30 minutes."
        - alert: TrothStoreNotReady
          expr: max by (kind, store) (troth_store_ready) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.store }} cannot be written."
        - alert: TrothPushErrors
          expr: sum by (kind, store) (rate(troth_store_push_errors_total[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Writes to {{ $labels.kind }} {{ $labels.store }} keep failing."
        - alert: TrothPushesSlow
          expr: histogram_quantile(0.9, sum by (kind, store, le) (rate(troth_store_push_duration_seconds_bucket[15m]))) > 10
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "A tenth of the writes to {{ $labels.kind }} {{ $labels.store }} take over 10 seconds."
        - alert: TrothDestinationNotReady
          expr: max by (destination) (troth_destination_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Destination {{ $labels.destination }} is not ready."
        - alert: TrothWorkerSilent
          expr: max by (destination) (troth_worker_connected == 0 and troth_worker_compatible == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "The agent of {{ $labels.destination }} is not reporting."
        - alert: TrothWorkerIncompatible
          expr: max by (destination) (troth_worker_compatible) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "The agent of {{ $labels.destination }} shares no protocol with the manager."
        - alert: TrothWorkerLagging
          expr: max by (destination) (troth_worker_lag_seconds > 300 and troth_worker_connected == 1)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The agent of {{ $labels.destination }} is over 5 minutes behind its store."
