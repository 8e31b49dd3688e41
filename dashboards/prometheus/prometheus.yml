# Scrapes an agent on its default address.
scrape_configs:
  - job_name: loopscope
    scrape_interval: 15s
    static_configs:
      - targets: ['127.0.0.1:9788']
