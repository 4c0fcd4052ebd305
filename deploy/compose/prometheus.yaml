global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: streamdet
    static_configs:
      - targets: ["worker:9464"]
        # Keeps apart jobs of the same name, as Kubernetes' own label does.
        labels: {namespace: compose}
