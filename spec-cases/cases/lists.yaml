name: lists/undeclared
each:
  method: $undeclared-lists
steps:
  - request: ${method}
---
name: lists/empty-params
when: { until: 2025-11-25 }
each:
  method: $lists
steps:
  - { request: "${method}", params: {} }
---
name: lists/invalid-cursor
session: second
each:
  method: $lists
steps:
  - { request: "${method}", params: { cursor: mcp-assay-not-a-cursor } }
  - { request: "${method}", params: { cursor: bWNwLWFzc2F5 } } # base64, of nothing useful
---
name: lists/cursor-twice
each:
  page: $pages
steps:
  - { request: "${page.method}", params: "${page.params}" }
  - { request: "${page.method}", params: "${page.params}" }
---
name: lists/cursor-on-another-connection
when: { since: 2026-07-28 }
session: second
stage: opening
each:
  page: $pages
steps:
  - { request: "${page.method}", params: "${page.params}" }
---
name: lists/tasks
when: { since: 2025-11-25, until: 2025-11-25, declares: tasks.list }
steps:
  - request: tasks/list
---
name: lists/altered-cursor
session: second
each:
  page: $pages
steps:
  - { request: "${page.method}", params: { cursor: "${page.params.cursor}-mcp-assay" } }
