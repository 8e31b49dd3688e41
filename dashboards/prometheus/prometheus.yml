# Scrapes an agent on its default address. The rules need the job's name to contain "loopscope".
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: loopscope
    static_configs:
      - targets: ['127.0.0.1:9788']
