# yaml-language-server: $schema=../../docs/schemas/case.json
format: 1
name: planning a delivery
about: The user's choice of time ends up in the plan.
when: {since: "2025-06-18"}
each: {slot: [morning, afternoon]}
steps:
  - request: tools/call
    params: {name: plan_delivery, arguments: {order_id: O-1001}}
    answers:
      - when: {message: {$contains: delivery}}
        elicitation: {action: accept, content: {slot: "${slot}"}}
    expect:
      result: {content: [{text: "O-1001 can be delivered in the ${slot}."}]}
---
format: 1
name: drafting a reply
about: The model's words end up in the draft.
steps:
  - request: tools/call
    params: {name: draft_reply, arguments: {order_id: O-1001}}
    answers:
      - sampling: Your cups are on their way.
    expect:
      result: {content: [{text: "Draft: Your cups are on their way."}]}
