groups:
  - name: faro
    rules:
      - alert: FaroWorkerDown
        expr: up{job="faro"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Run faro check."

      - alert: FaroTooFewWorkers
        expr: (sum by (job) (faro_ready) or 0 * count by (job) (up{job="faro"})) < 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Fewer than two workers take data, so new shuffles cannot have two copies.

      - alert: FaroDiskFailed
        expr: sum without (state) (faro_disk_state{state=~"failed|hung"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} has failed or hangs. See the worker's log."

      - alert: FaroDiskNearlyFull
        expr: |
          faro_disk_free_bytes <= 0.1 * (faro_disk_used_bytes + faro_disk_free_bytes)
            unless sum without (state) (faro_disk_state{state=~"failed|hung"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} is over 90% full. The console shows which job fills it."

      - alert: FaroIndexNearlyFull
        expr: faro_index_bytes > 0.9 * faro_index_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will refuse its largest jobs' pushes. Raise --memory."

      - alert: FaroBackPressure
        expr: rate(faro_delayed_pushes_total[5m]) > 0.5 * rate(faro_push_duration_seconds_count[5m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most pushes to {{ $labels.instance }} wait for memory, because its disks are slower than its writers."

      - alert: FaroCorruptDataOnDisk
        expr: increase(faro_corrupt_segments_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} read corrupt blocks from disk. Run faro inspect, and check the disk."

      - alert: FaroCorruptDataInTransit
        expr: increase(faro_corrupt_batches_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pushes reached {{ $labels.instance }} corrupt. Check the network and the senders' memory."

      - alert: FaroTenantNearQuota
        expr: max by (job, tenant) (faro_tenant_held_bytes / faro_tenant_quota_bytes) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used over 90% of its quota on a worker."

      - alert: FaroCredentialExpiring
        expr: min by (job, credential) (faro_credential_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The workers' {{ $labels.credential }} expires within 30 days. Run faro credentials rotate."

      - alert: FaroTenantCredentialExpiring
        expr: min by (job, tenant) (faro_tenant_expiry_timestamp_seconds) - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A credential of {{ $labels.tenant }} expires within 7 days. Run faro credentials renew."
