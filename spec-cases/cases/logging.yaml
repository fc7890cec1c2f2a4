name: logging/every-level
when: { until: 2025-11-25, declares: logging }
each:
  level: [emergency, alert, critical, error, warning, notice, info, debug]
steps:
  - { request: logging/setLevel, params: { level: "${level}" } }
---
name: logging/unknown-level
when: { until: 2025-11-25, declares: logging }
session: second
each:
  level: [mcp-assay, warn, 3]
steps:
  - { request: logging/setLevel, params: { level: "${level}" } }
---
name: logging/set-level-filters
when: { until: 2025-11-25, declares: logging }
each:
  call: $logging-calls
steps:
  - { request: logging/setLevel, params: { level: "${call.level}" } }
  - { request: "${call.method}", params: "${call.params}" }
  - { request: logging/setLevel, params: { level: mcp-assay } }
  - { request: "${call.method}", params: "${call.params}" }
  - { request: logging/setLevel, params: { level: debug } }
---
name: logging/level-in-meta
about: The call without a level comes right after one with, to which the level may have stuck.
when: { since: 2026-07-28 }
each:
  call: $logging-calls
steps:
  - { request: "${call.method}", params: "${call.params}", meta: { io.modelcontextprotocol/logLevel: "${call.level}" } }
  - { request: "${call.method}", params: "${call.params}" }
---
name: logging/unknown-level-in-meta
when: { since: 2026-07-28 }
session: second
each:
  level: [mcp-assay, warn, 3]
steps:
  - { request: "${list}", meta: { io.modelcontextprotocol/logLevel: "${level}" } }
---
name: logging/unknown-level-on-every-method
when: { since: 2026-07-28 }
session: second
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/logLevel: mcp-assay }
    as: sent
  - disconnect: sent
---
name: logging/level-of-another-session
when: { until: 2025-11-25, transports: [http], declares: logging }
each:
  issued: $sessions
  call: $logging-calls
steps:
  - { request: logging/setLevel, params: { level: "${call.level}" } }
  - { request: logging/setLevel, params: { level: debug }, beside: true }
  - { request: "${call.method}", params: "${call.params}" }
  - { request: logging/setLevel, params: { level: debug } }
---
name: logging/level-of-a-running-request
about: Only on HTTP can a log message be told from those of the other request.
when: { since: 2026-07-28, transports: [http] }
session: second
together: true
each:
  slow: $slow-calls
  call: $logging-calls
steps:
  - request: ${slow.method}
    params: ${slow.params}
    meta: { io.modelcontextprotocol/logLevel: debug }
    as: running
    wait: never
  - { request: "${call.method}", params: "${call.params}" }
  - await: running
