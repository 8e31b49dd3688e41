# For the Prometheus Operator. Its job is named NAMESPACE/loopscope, which the rules match.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: loopscope
  labels:
    release: kube-prometheus-stack # That chart selects only monitors that carry the name of its own Helm release.
spec:
  selector:
    matchLabels: { loopscope: watched }
  podMetricsEndpoints:
    - { port: loopscope, interval: 15s }
