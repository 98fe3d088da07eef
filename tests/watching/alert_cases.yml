# For `promtool test rules`. In each case `bad` has the trouble and `good` comes close, so only `bad` may alert.
rule_files: [../../deploy/monitoring/alerts.yml]

tests:
  - name: a worker that is down for longer than a restart
    interval: 1m
    input_series:
      - {series: 'up{job="faro", instance="bad"}', values: 0x10}
      - {series: 'up{job="faro", instance="good"}', values: 1x7 0x2}
      - {series: 'faro_ready{job="faro", instance="good"}', values: 1x10}
      - {series: 'faro_ready{job="faro", instance="other"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="FaroWorkerDown", instance="bad"}', value: 1}]

  - name: one worker is ready, or none can even be scraped
    interval: 1m
    input_series:
      - {series: 'faro_ready{job="bad", instance="a"}', values: 1x4}
      - {series: 'faro_ready{job="bad", instance="b"}', values: 0x4}
      - {series: 'up{job="faro", instance="c"}', values: 0x4}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="FaroTooFewWorkers", job="bad"}', value: 1}
          - {labels: '{alertname="FaroTooFewWorkers", job="faro"}', value: 1}

  - name: a failed disk has no free space, but is not called full
    interval: 1m
    input_series:
      - {series: 'faro_disk_state{disk="broken", state="hung"}', values: 1x10}
      - {series: 'faro_disk_used_bytes{disk="broken"}', values: 5x10}
      - {series: 'faro_disk_free_bytes{disk="broken"}', values: 0x10}
      - {series: 'faro_disk_state{disk="bad", state="hung"}', values: 0x10}
      - {series: 'faro_disk_used_bytes{disk="bad"}', values: 95x10}
      - {series: 'faro_disk_free_bytes{disk="bad"}', values: 5x10}
      - {series: 'faro_disk_used_bytes{disk="filled by others"}', values: 0x10}
      - {series: 'faro_disk_free_bytes{disk="filled by others"}', values: 0x10}
      - {series: 'faro_disk_used_bytes{disk="good"}', values: 85x10}
      - {series: 'faro_disk_free_bytes{disk="good"}', values: 15x10}
    promql_expr_test:
      - expr: count by (alertname, disk) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FaroDiskFailed", disk="broken"}', value: 1}
          - {labels: '{alertname="FaroDiskNearlyFull", disk="bad"}', value: 1}
          - {labels: '{alertname="FaroDiskNearlyFull", disk="filled by others"}', value: 1}

  - name: pressure and corruption
    interval: 1m
    input_series:
      - {series: 'faro_index_bytes{instance="bad"}', values: 95x20}
      - {series: 'faro_index_limit_bytes{instance="bad"}', values: 100x20}
      - {series: 'faro_index_bytes{instance="good"}', values: 85x20}
      - {series: 'faro_index_limit_bytes{instance="good"}', values: 100x20}
      - {series: 'faro_delayed_pushes_total{instance="bad"}', values: 0+60x20}
      - {series: 'faro_push_duration_seconds_count{instance="bad"}', values: 0+100x20}
      - {series: 'faro_delayed_pushes_total{instance="good"}', values: 0+40x20}
      - {series: 'faro_push_duration_seconds_count{instance="good"}', values: 0+100x20}
      - {series: 'faro_corrupt_segments_total{instance="bad"}', values: 0x10 1x10}
      - {series: 'faro_corrupt_segments_total{instance="good"}', values: 3x20}
      - {series: 'faro_corrupt_batches_total{instance="bad"}', values: 0x10 1x10}
      - {series: 'faro_corrupt_batches_total{instance="good"}', values: 3x10 0x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FaroIndexNearlyFull", instance="bad"}', value: 1}
          - {labels: '{alertname="FaroBackPressure", instance="bad"}', value: 1}
          - {labels: '{alertname="FaroCorruptDataOnDisk", instance="bad"}', value: 1}
          - {labels: '{alertname="FaroCorruptDataInTransit", instance="bad"}', value: 1}

  - name: quotas and expiry, on a clock that starts at zero
    interval: 1m
    input_series:
      - {series: 'faro_tenant_held_bytes{tenant="bad"}', values: 95x10}
      - {series: 'faro_tenant_quota_bytes{tenant="bad"}', values: 100x10}
      - {series: 'faro_tenant_held_bytes{tenant="good"}', values: 85x10}
      - {series: 'faro_tenant_quota_bytes{tenant="good"}', values: 100x10}
      - {series: 'faro_tenant_expiry_timestamp_seconds{tenant="bad"}', values: 518400x10}
      - {series: 'faro_tenant_expiry_timestamp_seconds{tenant="good"}', values: 691200x10}
      - {series: 'faro_credential_expiry_timestamp_seconds{credential="bad"}', values: 2505600x10}
      - {series: 'faro_credential_expiry_timestamp_seconds{credential="good"}', values: 2678400x10}
    promql_expr_test:
      - expr: count by (alertname, tenant, credential) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FaroTenantNearQuota", tenant="bad"}', value: 1}
          - {labels: '{alertname="FaroTenantCredentialExpiring", tenant="bad"}', value: 1}
          - {labels: '{alertname="FaroCredentialExpiring", credential="bad"}', value: 1}
