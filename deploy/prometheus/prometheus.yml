# An example. See docs/monitoring.md for the token, and name your own nodes.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One job for each cluster, with "millrace" in its name: the rules and the dashboard go by it.
  - job_name: millrace
    authorization:
      credentials_file: millrace.token
    static_configs:
      - targets: ["millrace-1:8080", "millrace-2:8080", "millrace-3:8080"]
