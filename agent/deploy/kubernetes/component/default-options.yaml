# For an app that has no such entry. The kubelet fills it in from envFrom, if the variable is there.
- op: add
  path: /spec/template/spec/containers/0/env/0
  value: { name: NODE_OPTIONS, value: $(NODE_OPTIONS) }
