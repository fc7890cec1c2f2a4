name: cancellation/invalid
session: second
disruptive: true
each:
  params: [{ requestId: 987654321 }, { requestId: mcp-assay, reason: a test }, {}, { requestId: { an: object } }]
steps:
  - { notify: notifications/cancelled, params: "${params}" }
---
name: cancellation/at-once-and-too-late
session: second
disruptive: true
steps:
  - { request: "${list}", as: finished }
  - cancel: finished
  - { request: "${list}", as: racing, wait: never }
  - cancel: racing
---
name: cancellation/slow-call
about: The same call runs beside it, and must come to no harm.
disruptive: true
each:
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", meta: { progressToken: cancelled }, as: slow, wait: never }
  - { request: "${call.method}", params: "${call.params}", as: bystander, wait: never }
  - request: ${call.method}
    params: ${call.params}
    id: to be cancelled
    meta: { progressToken: cancelled too }
    as: named
    wait: never
  - pause: 25
  - cancel: slow
  - cancel: named
  - { await: slow, patience: "${call.patience}" }
  - { await: named, patience: "${call.patience}" }
  - await: bystander
---
name: cancellation/same-id-in-another-session
about: An id means nothing outside its session, be it used again or cancelled there.
when: { until: 2025-11-25, transports: [http] }
session: fresh
disruptive: true
each:
  issued: $sessions
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", id: 700008, as: slow, wait: never }
  - pause: 20
  - { notify: notifications/cancelled, params: { requestId: 700008 }, beside: true }
  - { request: ping, id: 700008, beside: true }
  - await: slow
