# All that `--kubernetes` asks of the API, in the one namespace where it runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shepdog-sidecar
rules:
  # `get` finds a Job whose creation was cut off before its answer came.
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
  # A run's keys. They go when their Job does.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # Carries the inputs in and the record out. A WebSocket needs `get`, and on newer clusters `create` too.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Only an event says why a Job could not make its Pod.
  - {apiGroups: [""], resources: [events], verbs: [list]}
