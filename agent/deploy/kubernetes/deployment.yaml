# The app's image is unchanged. Native sidecars need Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop, loopscope: watched }
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: install-probe
          image: loopscope:0.1.0 # Built from ../Dockerfile, and pushed to your own registry.
          args: [install-probe, /loopscope]
          securityContext: &locked-down
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: probe, mountPath: /loopscope }
        # No readiness or startup probe: the first would gate the whole pod, and the second would delay the app.
        - name: loopscope
          image: loopscope:0.1.0
          restartPolicy: Always
          args: [agent]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: OTEL_RESOURCE_ATTRIBUTES, value: k8s.pod.name=$(POD_NAME) }
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://tempo.monitoring:4318' }
          ports:
            - { name: loopscope, containerPort: 9788 }
          # No CPU limit: the agent has most to do when the app stalls most, and throttling would delay its evidence.
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext: *locked-down
          volumeMounts:
            - { name: sockets, mountPath: /run/loopscope }
            - { name: incidents, mountPath: /var/lib/loopscope }
      containers:
        - name: app
          image: shop:1.0.0
          env:
            - { name: NODE_OPTIONS, value: --require /loopscope/node_modules/loopscope/register.cjs }
            - { name: LOOPSCOPE_DIR, value: /run/loopscope/agent }
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: probe, mountPath: /loopscope, readOnly: true }
            - { name: sockets, mountPath: /run/loopscope, readOnly: true }
      volumes:
        - { name: probe, emptyDir: {} }
        - { name: sockets, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
        - { name: incidents, emptyDir: { sizeLimit: 128Mi } }
