name: stdio/split-write
when: { transports: [stdio] }
session: second
steps:
  - { request: "${ping}", id: "split-世界", write: split }
---
name: stdio/joined-writes
when: { transports: [stdio] }
session: second
steps:
  - { request: "${ping}", write: joined, wait: never, as: first }
  - { request: "${list}", write: joined }
  - await: first
---
name: stdio/end-of-input-during-a-call
when: { transports: [stdio] }
stage: closing
each:
  call: $slow-calls
steps:
  - { request: "${call.method}", params: "${call.params}", wait: never }
  - pause: 20
  - close: stdin
    patience: ${call.patience}
---
name: stdio/end-of-input
when: { transports: [stdio] }
stage: closing
steps:
  - close: stdin
---
name: stdio/closed-output
when: { transports: [stdio] }
session: second
stage: closing
steps:
  - close: stdout
---
name: stdio/long-line
about: Longer than a pipe holds, so that it cannot be read at once.
when: { transports: [stdio] }
session: second
disruptive: true
each:
  text: $long-texts
steps:
  - { request: "${list}", meta: { com.example/padding: "${text}" }, write: split }
