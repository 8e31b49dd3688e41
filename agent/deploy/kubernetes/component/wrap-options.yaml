# Stops the build, rather than rename another variable, if a Kustomize merges in another order.
- { op: test, path: /spec/template/spec/containers/0/env/0/name, value: NODE_OPTIONS }
# Server-side apply refuses two entries of one name.
- { op: replace, path: /spec/template/spec/containers/0/env/0/name, value: NODE_OPTIONS_OF_APP }
# An entry can refer only to those before it.
- { op: move, from: /spec/template/spec/containers/0/env/0, path: /spec/template/spec/containers/0/env/- }
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: NODE_OPTIONS
    value: --require /loopscope/node_modules/loopscope/register.cjs $(NODE_OPTIONS_OF_APP)
