name: http/foreign-origin
about: Also origins that only start or end like a local one.
when: { transports: [http, sse] }
each:
  origin:
    - http://mcp-assay.invalid
    - https://mcp-assay.invalid
    - http://localhost.mcp-assay.invalid
    - http://127.0.0.1.mcp-assay.invalid:80
    - "null"
steps:
  - { request: "${ping}", headers: { Origin: "${origin}" } }
---
name: http/foreign-origin-on-initialize
when: { until: 2025-11-25, transports: [http] }
session: unopened
steps:
  - request: initialize
    params: { protocolVersion: "${revision}", capabilities: {}, clientInfo: { name: mcp-assay, version: "1" } }
    headers: { Origin: http://mcp-assay.invalid }
---
name: http/foreign-origin-on-other-methods
when: { until: 2025-11-25, transports: [http] }
session: fresh
steps:
  - { notify: notifications/roots/list_changed, headers: { Origin: http://mcp-assay.invalid } }
  - { http: GET, headers: { Origin: http://mcp-assay.invalid }, as: stream }
  - disconnect: stream
  - { http: GET, headers: { Origin: http://mcp-assay.invalid, Last-Event-ID: mcp-assay }, as: stream }
  - disconnect: stream
  - json: { jsonrpc: "2.0", id: mcp-assay, result: {} }
    headers: { Origin: http://mcp-assay.invalid }
  - { http: DELETE, headers: { Origin: http://mcp-assay.invalid } }
---
name: http/foreign-origin-on-the-stream
when: { transports: [sse] }
session: unopened
steps:
  - { http: GET, headers: { Origin: http://mcp-assay.invalid }, as: stream }
  - disconnect: stream
---
name: http/accept-anything
when: { transports: [http] }
steps:
  - { request: "${ping}", headers: { Accept: "*/*" } }
---
name: http/media-types-spelled-otherwise
when: { transports: [http] }
steps:
  - request: ${list}
    headers: { Content-Type: application/json; charset=utf-8, Accept: "text/event-stream,application/json;q=0.9" }
---
name: http/foreign-origin-on-a-notification
when: { since: 2026-07-28, transports: [http] }
steps:
  - { notify: notifications/cancelled, params: { requestId: mcp-assay }, headers: { Origin: http://mcp-assay.invalid } }
---
name: http/malformed-notification
when: { transports: [http] }
session: second
steps:
  - json: { jsonrpc: "2.0", method: notifications/cancelled, params: text }
  - json: { jsonrpc: "1.0", method: notifications/cancelled }
---
name: http/unsolicited-response
when: { until: 2025-11-25, transports: [http] }
session: second
disruptive: true
steps:
  - json: { jsonrpc: "2.0", id: mcp-assay, result: {} }
---
name: http/version-header
when: { since: 2025-06-18, until: 2025-11-25, transports: [http] }
each:
  version: ["1900-01-01", "2099-12-31", mcp-assay, "${revision}-mcp-assay", null]
steps:
  - { request: "${list}", headers: { MCP-Protocol-Version: "${version}" } }
---
name: http/version-header-on-other-methods
when: { since: 2025-06-18, until: 2025-11-25, transports: [http] }
session: fresh
steps:
  - { notify: notifications/roots/list_changed, headers: { MCP-Protocol-Version: "1900-01-01" } }
  - { http: GET, headers: { MCP-Protocol-Version: "1900-01-01" }, as: stream }
  - disconnect: stream
  - { http: DELETE, headers: { MCP-Protocol-Version: "1900-01-01" } }
---
name: http/sessions
when: { until: 2025-11-25, transports: [http] }
session: fresh
each:
  issued: $sessions
steps:
  - { request: "${list}", headers: { Mcp-Session-Id: null } }
  - { request: "${list}", headers: { Mcp-Session-Id: 00000000-0000-4000-8000-000000000000 } }
  - { notify: notifications/roots/list_changed, headers: { Mcp-Session-Id: null } }
  - { http: GET, headers: { Mcp-Session-Id: null }, as: stream }
  - disconnect: stream
  - { http: DELETE, headers: { Mcp-Session-Id: null } }
  - { notify: notifications/roots/list_changed, headers: { Mcp-Session-Id: mcp-assay-session } }
  - { http: GET, headers: { Mcp-Session-Id: mcp-assay-session }, as: stream }
  - disconnect: stream
  - http: DELETE
  - request: ${list}
  - request: ping
  - notify: notifications/roots/list_changed
  - { http: GET, as: stream }
  - disconnect: stream
  - http: DELETE
---
name: http/resume-the-listening-stream
when: { until: 2025-11-25, transports: [http] }
session: fresh
each:
  resumable: $event-ids
steps:
  - { http: GET, as: first }
  - request: ping
  - await: first
  - disconnect: first
  - request: ${list}
  - { http: GET, headers: { Last-Event-ID: "${first.event}" }, as: stream }
  - pause: 50
  - disconnect: stream
---
name: http/resume-a-finished-stream
when: { until: 2025-11-25, transports: [http] }
session: fresh
each:
  resumable: $event-ids
steps:
  - { request: "${list}", as: first }
  - request: ping
  - request: ${list}
  - { http: GET, headers: { Last-Event-ID: "${first.event}" }, as: stream }
  - pause: 50
  - disconnect: stream
  - { request: "${list}", as: whole }
  - { http: GET, headers: { Last-Event-ID: "${whole.last-event}" }, as: stream }
  - pause: 30
  - disconnect: stream
---
name: http/disconnect-and-resume
when: { until: 2025-11-25, transports: [http] }
session: fresh
each:
  resumable: $event-ids
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", meta: { progressToken: resumed }, as: slow, wait: activity }
  - disconnect: slow
  - { await: slow, patience: "${call.patience}" }
---
name: http/id-in-use
when: { until: 2025-11-25, transports: [http] }
session: fresh
each:
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", id: shared, as: slow, wait: never }
  - pause: 30
  - { request: ping, id: shared }
  - { await: slow, patience: "${call.patience}" }
---
name: http/second-stream
about: It stays open, so that a message sent on both shows.
when: { until: 2025-11-25, transports: [http] }
stage: opening
steps:
  - { http: GET, wait: never }
---
name: http/older-clients
when: { stateless-only: true, transports: [http] }
steps:
  - { http: GET, as: stream }
  - disconnect: stream
  - http: DELETE
  - { request: "${list}", headers: { Last-Event-ID: mcp-assay-1 } }
  - { request: "${list}", headers: { Mcp-Session-Id: mcp-assay-session } }
---
name: http/foreign-origin-on-every-method
when: { transports: [http] }
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { Origin: http://mcp-assay.invalid }
    as: sent
  - disconnect: sent
---
name: http/version-header-on-every-method
when: { since: 2025-06-18, transports: [http] }
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { MCP-Protocol-Version: "1900-01-01" }
    as: sent
  - disconnect: sent
---
name: http/no-session-on-every-method
when: { until: 2025-11-25, transports: [http] }
each:
  call: $every-method
  issued: $sessions
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { Mcp-Session-Id: null }
    as: sent
  - disconnect: sent
---
name: http/ended-session-on-every-method
when: { until: 2025-11-25, transports: [http] }
session: fresh
together: true
each:
  call: $every-method
  issued: $sessions
steps:
  - http: DELETE
  - { request: "${call.method}", params: "${call.params}" }
