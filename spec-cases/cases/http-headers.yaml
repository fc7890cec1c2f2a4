name: http/version-in-the-body-differs
when: { since: 2026-07-28, transports: [http] }
each:
  version: ["2099-12-31", "2025-11-25"]
steps:
  - request: ${list}
    meta: { io.modelcontextprotocol/protocolVersion: "${version}" }
    headers: { MCP-Protocol-Version: "${revision}" }
---
name: http/version-header-of-the-other-era
when: { since: 2026-07-28, transports: [http] }
steps:
  - { request: "${list}", headers: { MCP-Protocol-Version: "2025-11-25" } }
---
name: http/header-names-in-lower-case
when: { since: 2026-07-28, transports: [http] }
steps:
  - { request: "${list}", lower-case-headers: true }
---
name: http/headers-of-calls
when: { since: 2026-07-28, transports: [http] }
each:
  call: $header-probes
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { "${call.header}": "${call.value}" }
---
name: http/illegal-characters-in-the-name
when: { since: 2026-07-28, transports: [http] }
each:
  call: $missing-things
steps:
  - request: ${call.method}
    params: { "${call.member}": "mcp-assay:é" }
    headers: { Mcp-Name: "mcp-assay:é" }
---
name: http/headers-of-every-method
when: { since: 2026-07-28, transports: [http] }
each:
  call: $every-method
  header:
    - { name: MCP-Protocol-Version, value: null }
    - { name: Mcp-Method, value: null }
    - { name: Mcp-Method, value: mcp-assay/other }
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { "${header.name}": "${header.value}" }
    as: sent
  - disconnect: sent
---
name: http/near-misses-of-the-method
when: { since: 2026-07-28, transports: [http] }
each:
  method: ["${list}", server/discover]
  header: [resources/templates/list, Tools/List, Server/Discover, tools, server/discover/]
steps:
  - { request: "${method}", headers: { Mcp-Method: "${header}" } }
---
name: http/headers-of-a-retry
when: { since: 2026-07-28, transports: [http] }
stage: late
each:
  call: $abandoned-retries
  header:
    - { name: Mcp-Name, value: mcp-assay-other }
    - { name: Mcp-Method, value: null }
    - { name: Origin, value: http://mcp-assay.invalid }
steps:
  - request: ${call.method}
    params: ${call.params}
    headers: { "${header.name}": "${header.value}" }
    retry: never
