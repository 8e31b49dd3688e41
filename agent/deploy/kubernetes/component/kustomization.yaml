# Adds loopscope to the first container of each Deployment. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# A merge creates the lists that are missing, and a JSON patch can go by position. Neither does both, so they alternate.
patches:
  - path: borrow-name.yaml
    target: &deployments { group: apps, kind: Deployment, labelSelector: loopscope!=ignored }
  - { path: sidecar.yaml, target: *deployments }
  - { path: default-options.yaml, target: *deployments }
  - { path: find-options.yaml, target: *deployments }
  - { path: wrap-options.yaml, target: *deployments }
  - { path: return-name.yaml, target: *deployments }
