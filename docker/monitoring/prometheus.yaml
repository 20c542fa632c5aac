scrape_configs:
  - job_name: geminga
    scrape_interval: 5s
    static_configs:
      - targets: [geminga:8080]
