name: jsonrpc/malformed-text
session: second
each:
  text: ['{"jsonrpc":"2.0","id":', "not json", '{"jsonrpc":"2.0","method":"ping",}']
steps:
  - text: ${text}
---
name: jsonrpc/invalid-utf8
session: second
steps:
  - hex: 7b2261223a22fffe227d # {"a":"\xFF\xFE"}
---
name: jsonrpc/invalid-envelope
session: second
each:
  fault:
    - { at: /jsonrpc, value: "1.0" }
    - { at: /jsonrpc, value: 2 }
    - { at: /method, value: 7 }
    - { at: /id, value: { an: object } }
    - { at: /id, value: true }
    - { at: /id, value: null }
    - { at: /params, value: text }
    - { at: /params, value: 7 }
    - { at: /params, value: [1] }
steps:
  - request: ${list}
    set: { "${fault.at}": "${fault.value}" }
---
name: jsonrpc/incomplete-envelope
session: second
each:
  member: [/jsonrpc, /method]
steps:
  - request: ${ping}
    remove: ["${member}"]
---
name: jsonrpc/no-object
session: second
each:
  text: ["42", '"text"', "null", "{}"]
steps:
  - text: ${text}
---
name: jsonrpc/unknown-method
about: Plainly unknown, within each known family, and near misses of a real one.
session: second
each:
  method: [mcp-assay/unknown, mcp-assay, tools/mcp-assay, resources/mcp-assay, prompts/mcp-assay, Tools/List]
steps:
  - request: ${method}
---
name: jsonrpc/unknown-notification
session: second
each:
  method: [notifications/mcp-assay, mcp-assay/notice]
steps:
  - notify: ${method}
---
name: jsonrpc/progress-of-nothing
session: second
disruptive: true
steps:
  - { notify: notifications/progress, params: { progressToken: mcp-assay, progress: 1 } }
---
name: jsonrpc/unsolicited-responses
when: { until: 2025-11-25, transports: [stdio] }
session: second
disruptive: true
steps:
  - json: { jsonrpc: "2.0", id: mcp-assay, result: {} }
  - json: { jsonrpc: "2.0", id: mcp-assay-too, error: { code: -32603, message: Internal error } }
---
name: jsonrpc/ids-that-look-alike
together: true
each:
  id: [700010, "700010"]
steps:
  - { request: "${list}", id: "${id}", as: sent, wait: never }
  - await: sent
---
name: jsonrpc/id-shapes
about: On the paths of both success and error.
each:
  request:
    - { id: 0, method: "${ping}" }
    - { id: -1, method: "${list}" }
    - { id: "", method: "${list}" }
    - { id: "1", method: "${ping}" }
    - { id: "007", method: "${list}" }
    - { id: 9007199254740991, method: "${ping}" }
    - { id: 4294967297, method: "${list}" }
    - { id: "é \"ü\" 世界 🙂", method: "${ping}" }
    - { id: "3f2b8c1e-7a54-4d09-9c6e-0b1d2e3f4a5b-3f2b8c1e-7a54-4d09-9c6e-0b1d2e3f4a5b", method: "${list}" }
steps:
  - request: ${request.method}
    id: ${request.id}
---
name: jsonrpc/id-shapes-on-errors
session: second
each:
  id: [0, -2, "", "2", "é🙂", 9007199254740990]
steps:
  - request: mcp-assay/unknown
    id: ${id}
---
name: jsonrpc/id-shapes-on-calls
about: Also with what any request may have in `_meta`.
each:
  call: $every-method
steps:
  - request: ${call.method}
    params: ${call.params}
    id: "id of ${call.method}"
    meta:
      com.example/note: { any: [value] }
      progressToken: "token of ${call.method}"
      traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
    as: sent
  - disconnect: sent
---
name: jsonrpc/several-in-flight
together: true
each:
  method: ["${list}", "${ping}"]
  conversation: [a, b, c]
steps:
  - request: ${method}
    meta: { com.example/conversation: "${conversation}" }
    as: sent
    wait: never
  - await: sent
---
name: jsonrpc/calls-in-flight
together: true
each:
  call: $named-calls
  copy: [1, 2]
steps:
  - { request: "${call.method}", params: "${call.params}", as: sent, wait: never }
  - await: sent
---
name: jsonrpc/invalid-params
session: second
each:
  call: $malformed-calls
steps:
  - { request: "${call.method}", params: "${call.params}", as: sent }
  - disconnect: sent
---
name: jsonrpc/served-after-errors
session: second
each:
  method: $lists
steps:
  - request: ${method}
---
name: jsonrpc/batches
when: { since: 2025-03-26, until: 2025-03-26 }
session: second
steps:
  - json:
      - { jsonrpc: "2.0", id: batch-1, method: ping }
      - { jsonrpc: "2.0", id: batch-2, method: "${list}" }
  - json:
      - { jsonrpc: "2.0", method: notifications/cancelled, params: { requestId: mcp-assay } }
      - { jsonrpc: "2.0", id: batch-3, method: ping }
  - json:
      - { jsonrpc: "2.0", id: batch-4, method: ping }
      - { not: a request }
  - json:
      - { jsonrpc: "2.0", method: notifications/cancelled, params: { requestId: mcp-assay } }
  - json: [{ jsonrpc: "2.0", id: batch-5, method: ping }]
  - json:
      - { jsonrpc: "2.0", id: batch-6, method: mcp-assay/unknown }
      - { jsonrpc: "2.0", id: 700009, method: ping }
  - json: []
---
name: jsonrpc/requests-without-an-id
about: To JSON-RPC they are notifications.
session: second
each:
  method: ["${ping}", "${list}"]
steps:
  - { request: "${method}", remove: [/id] }
