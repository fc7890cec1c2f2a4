name: progress/token-shapes
about: Also no token at all.
together: true
each:
  call: $progress-calls
steps:
  - { request: "${call.method}", params: "${call.params}", meta: { progressToken: "${call.token}" }, as: running, wait: never }
  - await: running
---
name: progress/others-go-on
about: A running call holds up no ping, and outlives the cancellation of ids that look like its own.
session: second
each:
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", id: 700007, as: slow, wait: never }
  - pause: 20
  - request: ${ping}
  - { notify: notifications/cancelled, params: { requestId: "0700007" } }
  - { notify: notifications/cancelled, params: { requestId: "700007" } }
  - await: slow
