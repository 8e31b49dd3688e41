apiVersion: v2
name: loopscope
description: Scraping, alerts and dashboards for loopscope's agents, on the Prometheus Operator and Grafana
version: 0.1.0
