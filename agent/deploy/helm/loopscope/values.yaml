# Required: the name of kube-prometheus-stack's Helm release. Its Prometheus selects only what has this `release` label.
prometheusRelease: ''

# Required: the address at which people open Grafana. Each alert's dashboard_url starts with it.
grafanaUrl: ''

# Required: the address at which people can read docs/runbook.md. Each alert's runbook_url adds an anchor to it.
runbookUrl: ''

# The namespaces whose pods are scraped. An empty list means all of them.
namespaces: []

scrapeInterval: 15s

# More labels for every object, for a Prometheus that selects by others.
labels: {}

# The labels by which Grafana's sidecar finds dashboards.
dashboardLabels:
  grafana_dashboard: '1'
