# A merge finds a container by its name, so the app goes by a known one until return-name.yaml.
- { op: move, from: /spec/template/spec/containers/0/name, path: /spec/template/spec/containers/0/ownName }
- { op: add, path: /spec/template/spec/containers/0/name, value: loopscope-app }
