name: lifecycle/first-requests
about: A stateless server owes nothing to earlier requests, and needs none.
when: { since: 2026-07-28 }
session: second
stage: opening
steps:
  - request: ${list}
    meta: { io.modelcontextprotocol/clientCapabilities: null }
    wait: reply
  - request: ${list}
---
name: lifecycle/required-meta
when: { since: 2026-07-28 }
session: second
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/clientCapabilities: null }
    as: sent
  - disconnect: sent
---
name: lifecycle/required-version
about: Late, since a server of both eras may take it for a client of the other.
when: { since: 2026-07-28 }
session: second
stage: late
steps:
  - request: ${list}
    meta: { io.modelcontextprotocol/protocolVersion: null }
---
name: lifecycle/optional-client-info
when: { since: 2026-07-28 }
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/clientInfo: null }
    as: sent
  - disconnect: sent
---
name: lifecycle/other-client-name
about: The same name before and after rules out change over time.
when: { since: 2026-07-28 }
each:
  method: $short-lists
  other: [claude-ai, another-client]
steps:
  - list: ${method}
  - list: ${method}
    meta: { io.modelcontextprotocol/clientInfo: { name: "${other}", version: "1.0.0" } }
  - list: ${method}
---
name: lifecycle/other-client-name-discovers
when: { since: 2026-07-28 }
steps:
  - request: server/discover
  - request: server/discover
    meta: { io.modelcontextprotocol/clientInfo: { name: another-client, version: "1.0.0" } }
  - request: server/discover
---
name: lifecycle/unknown-version
when: { since: 2026-07-28 }
session: second
each:
  version: ["1900-01-01", "2099-12-31", 2026-07-28-mcp-assay]
  method: ["${list}", server/discover]
steps:
  - request: ${method}
    meta: { io.modelcontextprotocol/protocolVersion: "${version}" }
---
name: lifecycle/claimed-stateless-version
when: { since: 2026-07-28 }
session: second
each:
  version: $unproven-stateless-versions
steps:
  - request: server/discover
    meta: { io.modelcontextprotocol/protocolVersion: "${version}" }
---
name: lifecycle/unknown-offer
about: On stdio, where a process costs time, the second session makes this offer.
when: { until: 2025-11-25, transports: [http, sse] }
session: unopened
each:
  version: ["2099-12-31", 2025-11-25-mcp-assay, 1.0.0-mcp-assay]
steps:
  - request: initialize
    params:
      protocolVersion: ${version}
      capabilities: { experimental: { mcp-assay: {} } }
      clientInfo: { name: mcp-assay, version: "1" }
---
name: lifecycle/unknown-offer-again
about: Only the echo of an unknown version is judged in answer to a second initialize.
when: { until: 2025-11-25, transports: [stdio] }
session: second
stage: late
each:
  version: ["2099-12-31", 2025-11-25-mcp-assay, 1.0.0-mcp-assay]
steps:
  - request: initialize
    params: { protocolVersion: "${version}", capabilities: {}, clientInfo: { name: mcp-assay, version: "1" } }
    wait: reply
    patience: 200
  - notify: notifications/initialized
---
name: lifecycle/ping
when: { until: 2025-11-25 }
steps:
  - request: ping
  - { request: ping, params: {} }
  - { request: ping, meta: { com.example/note: a value } }
---
name: lifecycle/roots-changed
when: { until: 2025-11-25 }
steps:
  - notify: notifications/roots/list_changed
---
name: lifecycle/interleaved-clients
when: { since: 2026-07-28 }
session: second
together: true
each:
  client: [one-client, another-client]
  method: ["${list}", server/discover]
steps:
  - request: ${method}
    meta:
      io.modelcontextprotocol/clientInfo: { name: "${client}", version: "1.0.0" }
      io.modelcontextprotocol/clientCapabilities: { experimental: { "${client}": {} } }
    as: sent
    wait: never
  - await: sent
---
name: lifecycle/unknown-version-on-every-method
when: { since: 2026-07-28 }
session: second
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/protocolVersion: "1900-01-01" }
    as: sent
  - disconnect: sent
---
name: lifecycle/no-meta-at-all
when: { stateless-only: true }
session: second
steps:
  - { request: server/discover, remove: [/params/_meta] }
---
name: lifecycle/methods-of-the-other-era
when: { since: 2026-07-28 }
session: second
each:
  call:
    - { method: ping, params: {} }
    - { method: logging/setLevel, params: { level: emergency } }
    - { method: resources/unsubscribe, params: { uri: "mcp-assay:nothing" } }
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: lifecycle/capabilities-of-another-type
when: { since: 2026-07-28 }
session: second
each:
  value: [null, text, []]
steps:
  - request: ${list}
    set: { /params/_meta/io.modelcontextprotocol~1clientCapabilities: "${value}" }
