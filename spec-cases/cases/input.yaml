name: input/refused
each:
  call: $eliciting-calls
  answer: [decline, cancel, error]
steps:
  - { request: "${call.method}", params: "${call.params}", answer: "${answer}" }
---
name: input/bad-answers
disruptive: true
each:
  call: $asking-calls
  answer: [malformed, incomplete]
steps:
  - { request: "${call.method}", params: "${call.params}", answer: "${answer}" }
---
name: input/roots-are-gone
each:
  call: $roots-calls
  answer: [no-roots, gone-roots, error]
steps:
  - { request: "${call.method}", params: "${call.params}", answer: "${answer}" }
---
name: input/without-capabilities
session: second
client: bare
each:
  call: $asking-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: input/without-capabilities-after-a-call-with
when: { since: 2026-07-28 }
client: bare
each:
  call: $asking-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: input/without-tools-or-urls
when: { since: 2025-11-25 }
client: limited
each:
  call: $demanding-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: input/without-forms
when: { since: 2025-11-25 }
client: urls
each:
  call: $form-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: input/slow-to-answer
about: The server's requests overlap, and one with a short timeout gives up.
when: { until: 2025-11-25 }
together: true
each:
  call: $asking-calls
  copy: [1, 2]
steps:
  - { request: "${call.method}", params: "${call.params}", answer: hold, as: asking, wait: activity }
  - { await: asking, patience: 300 }
  - answer: accept
  - await: asking
---
name: input/cancelled-while-asking
about: The answer then comes late, to a request that the server may have cancelled.
when: { until: 2025-11-25 }
disruptive: true
together: true
each:
  call: $asking-calls
steps:
  - { request: "${call.method}", params: "${call.params}", answer: hold, as: asking, wait: activity }
  - cancel: asking
  - pause: 250
  - answer: accept
---
name: input/twisted-retries
when: { since: 2026-07-28 }
each:
  call: $asking-calls
  retry:
    - altered-state
    - altered-signature
    - cut-state
    - other-arguments
    - extra-response
    - one-response-less
    - no-responses
    - not-an-object
steps:
  - { request: "${call.method}", params: "${call.params}", retry: "${retry}" }
---
name: input/abandoned
when: { since: 2026-07-28 }
each:
  call: $asking-calls
steps:
  - { request: "${call.method}", params: "${call.params}", retry: never }
  - { request: "${call.method}", params: "${call.params}" }
  - { request: "${call.method}", params: "${call.params}", retry: never }
---
name: input/retried-on-another-connection
when: { since: 2026-07-28 }
session: second
stage: late
each:
  call: $abandoned-retries
steps:
  - { request: "${call.method}", params: "${call.params}", retry: never }
---
name: input/with-other-sub-capabilities
about: Without a handshake, another set of capabilities costs no process.
when: { since: 2026-07-28 }
client: limited
each:
  call: $asking-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
---
name: input/state-of-another-tool
when: { since: 2026-07-28 }
stage: late
each:
  call: $swapped-states
steps:
  - { request: "${call.method}", params: "${call.params}", retry: never }
---
name: input/with-one-capability
about: One capability must not stand in for another.
when: { since: 2026-07-28 }
each:
  call: $asking-calls
  only: [{ roots: {} }, { sampling: {} }, { elicitation: {} }]
steps:
  - request: ${call.method}
    params: ${call.params}
    meta: { io.modelcontextprotocol/clientCapabilities: "${only}" }
---
name: input/without-roots
when: { until: 2025-11-25 }
client: rootless
each:
  call: $eliciting-calls
steps:
  - { request: "${call.method}", params: "${call.params}" }
