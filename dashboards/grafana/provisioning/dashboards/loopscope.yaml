apiVersion: 1
providers:
  - name: loopscope
    folder: loopscope
    type: file
    options:
      path: /var/lib/grafana/dashboards/loopscope
