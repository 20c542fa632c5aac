# Two clusters that replicate public/default to each other:
#
#     docker compose -f docker/compose.two-clusters.yaml up
#
# The host reaches east at pulsar://localhost:6650 and west at pulsar://localhost:6660.
name: geminga-two-clusters

x-geminga: &geminga
  image: geminga
  pull_policy: build
  build:
    context: ..
    dockerfile: docker/Dockerfile

services:
  east:
    <<: *geminga
    environment:
      PULSAR_PREFIX_clusterName: east
    ports:
      - 127.0.0.1:6650:6650
      - 127.0.0.1:8080:8080
    volumes:
      - east:/pulsar/data

  west:
    <<: *geminga
    environment:
      PULSAR_PREFIX_clusterName: west
    ports:
      - 127.0.0.1:6660:6650
      - 127.0.0.1:8090:8080
    volumes:
      - west:/pulsar/data

  # Tells each cluster of the other, and ends. It can run again.
  introduce:
    <<: *geminga
    depends_on:
      east:
        condition: service_healthy
      west:
        condition: service_healthy
    healthcheck:
      disable: true
    command:
      - bash
      - -ec
      - |
        introduce() {
          local admin="bin/pulsar-admin --admin-url http://$$1:8080"
          $$admin clusters list | grep -qx "$$2" ||
            $$admin clusters create "$$2" --url "http://$$2:8080" --broker-url "pulsar://$$2:6650"
          $$admin tenants update public --allowed-clusters east,west
          $$admin namespaces set-clusters public/default --clusters east,west
        }
        introduce east west
        introduce west east

volumes:
  east:
  west:
