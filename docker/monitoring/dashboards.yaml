apiVersion: 1
providers:
  - name: geminga
    options:
      path: /etc/grafana/dashboards
