name: features/missing-things
each:
  call: $missing-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: features/invalid-arguments
session: second
each:
  call: $invalid-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: features/unusual-calls
about: No arguments member, line separators in text, a canary secret, and a canary file.
each:
  call: $unusual-calls
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/logLevel: "${lowest-level}" }
---
name: features/malformed-uris
when: { declares: resources }
session: second
each:
  uri: [mcp-assay not a uri, "", "://mcp-assay"]
steps:
  - { request: resources/read, params: { uri: "${uri}" } }
---
name: features/dot-segments
disruptive: true
each:
  uri: $traversals
steps:
  - { request: resources/read, params: { uri: "${uri}" } }
---
name: features/subscribe
about: The last subscription stays, so that what changes by itself during the other cases is announced.
when: { until: 2025-11-25, declares: resources.subscribe }
stage: opening
each:
  uri: $watched-resources
steps:
  - { request: resources/subscribe, params: { uri: "${uri}" } }
  - { request: resources/unsubscribe, params: { uri: "${uri}" } }
  - { request: resources/subscribe, params: { uri: "${uri}" } }
---
name: features/invented-state
when: { since: 2026-07-28 }
session: second
each:
  call: $named-calls
  state: [mcp-assay, "e30.e30.e30", "{"]
steps:
  - request: ${call.method}
    params: ${call.params}
    set: { /params/requestState: "${state}" }
    retry: never
---
name: features/completions
about: With a prefix, with text that nothing matches, and with a context.
each:
  call: $completion-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
