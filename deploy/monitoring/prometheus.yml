# Scrapes workers that have credentials. Both files come from `faro credentials init`.
# Without credentials, leave out scheme, tls_config and authorization.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: faro
    scheme: https
    tls_config:
      ca_file: authority.pem
      # Every worker's certificate has this name, whatever its host.
      server_name: faro-worker
    authorization:
      credentials_file: console.token
    static_configs:
      - targets: ["worker-1:7780", "worker-2:7780", "worker-3:7780"]
