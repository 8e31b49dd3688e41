# docker compose -f agent/deploy/compose/compose.yaml up, then open Grafana at http://localhost:3000
name: loopscope

x-loopscope: &loopscope
  build: { context: ../../.., dockerfile: agent/deploy/Dockerfile }
  read_only: true
  cap_drop: [ALL]

services:
  install-probe:
    <<: *loopscope
    command: [install-probe, /loopscope]
    volumes: ['probe:/loopscope']

  agent:
    <<: *loopscope
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://tempo:4318
    volumes: ['sockets:/run/loopscope', 'incidents:/var/lib/loopscope']

  app:
    image: node:22-bookworm-slim
    user: node
    command: [node, /app/shop.js]
    environment:
      NODE_OPTIONS: --require /loopscope/node_modules/loopscope/register.cjs
      LOOPSCOPE_DIR: /run/loopscope/agent
    volumes: ['./shop.js:/app/shop.js:ro', 'probe:/loopscope:ro', 'sockets:/run/loopscope:ro']
    depends_on:
      install-probe: { condition: service_completed_successfully }
      agent: { condition: service_started }

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../../dashboards/prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yaml]
    volumes: ['./tempo.yaml:/etc/tempo.yaml:ro']

  grafana:
    image: grafana/grafana:12.1.0
    ports: ['127.0.0.1:3000:3000']
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
    volumes:
      - ../../../dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../../../dashboards/grafana:/var/lib/grafana/dashboards/loopscope:ro

volumes: { probe: {}, sockets: {}, incidents: {} }
