# The broker with Prometheus and Grafana: docker compose -f docker/compose.monitoring.yaml up
#
# The dashboard is at http://localhost:3000.
name: geminga

services:
  geminga:
    extends:
      file: compose.yaml
      service: geminga

  prometheus:
    image: docker.io/prom/prometheus:v2.53.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    depends_on:
      - geminga

  grafana:
    image: docker.io/grafana/grafana:11.1.0
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/geminga.json
    volumes:
      - ./monitoring/datasource.yaml:/etc/grafana/provisioning/datasources/geminga.yaml:ro
      - ./monitoring/dashboards.yaml:/etc/grafana/provisioning/dashboards/geminga.yaml:ro
      - ./monitoring/geminga.json:/etc/grafana/dashboards/geminga.json:ro
    depends_on:
      - prometheus

volumes:
  data:
  metrics:
