# For the Prometheus Operator. Its job is named NAMESPACE/loopscope, which the rules match.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: loopscope
spec:
  selector:
    matchLabels: { loopscope: watched }
  podMetricsEndpoints:
    - { port: loopscope, interval: 15s }
