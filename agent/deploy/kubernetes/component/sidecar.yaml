# The parts of ../deployment.yaml. The volumes' names have a prefix, so that they do not merge with the app's own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: { loopscope: watched }
    spec:
      initContainers:
        - name: install-probe
          image: loopscope:0.1.0
          args: [install-probe, /loopscope]
          # Whole in itself, because the pod's own context is the app's to choose.
          securityContext: &locked-down
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: loopscope-probe, mountPath: /loopscope }
        - name: loopscope
          image: loopscope:0.1.0
          restartPolicy: Always
          args: [agent, --log-format, json]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: OTEL_RESOURCE_ATTRIBUTES, value: k8s.pod.name=$(POD_NAME) }
          ports:
            - { name: loopscope, containerPort: 9788 }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext: *locked-down
          volumeMounts:
            - { name: loopscope-sockets, mountPath: /run/loopscope }
            - { name: loopscope-incidents, mountPath: /var/lib/loopscope }
      containers:
        - name: loopscope-app
          env:
            - { name: LOOPSCOPE_DIR, value: /run/loopscope/agent }
          volumeMounts:
            - { name: loopscope-probe, mountPath: /loopscope, readOnly: true }
            - { name: loopscope-sockets, mountPath: /run/loopscope, readOnly: true }
      volumes:
        - { name: loopscope-probe, emptyDir: {} }
        - { name: loopscope-sockets, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
        - { name: loopscope-incidents, emptyDir: { sizeLimit: 128Mi } }
