# yaml-language-server: $schema=../../docs/schemas/case.json
format: 1
name: an unknown ticket
about: A tool reports its own failure in a result, where the model can read it.
steps:
  - request: tools/call
    params: {name: get_ticket, arguments: {ticket_id: T-0}}
    expect:
      result: {isError: true, content: {$contains: {text: {$contains: not found}}}}
---
format: 1
name: an unknown prompt
steps:
  - request: prompts/get
    params: {name: no_such_prompt}
    expect:
      error: {code: -32602}
