# One broker: docker compose -f docker/compose.yaml up
#
# The host reaches it at pulsar://localhost:6650, and other services at pulsar://geminga:6650.
name: geminga

services:
  geminga:
    image: geminga
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      - 127.0.0.1:6650:6650
      - 127.0.0.1:8080:8080
    volumes:
      - data:/pulsar/data
    restart: unless-stopped

volumes:
  data:
