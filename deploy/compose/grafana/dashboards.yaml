apiVersion: 1
providers:
  - name: streamdet
    type: file
    options:
      path: /etc/grafana/dashboards
