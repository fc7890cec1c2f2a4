# yaml-language-server: $schema=../../docs/schemas/case.json
format: 1
name: a note on a late order
about: An agent finds a customer's late order, reads its ticket and adds a note.
steps:
  - request: tools/call
    params: {name: find_orders, arguments: {customer: Café Borealis, status: late}}
    expect:
      result: {content: [{text: {$json: {count: 1, orders: [{order_id: {$matches: '^O-\d+$'}}]}}}]}
    capture: {ticket: /result/content/0/text/$json/orders/0/ticket_id}

  - request: tools/call
    params: {name: get_ticket, arguments: {ticket_id: "${ticket}"}}
    expect:
      snapshot: late-ticket
      # Each run adds a note.
      redact: [/result/content/*/text/$json/notes]

  # This tool writes. Naming it here allows the call.
  - request: tools/call
    params: {name: add_ticket_note, arguments: {ticket_id: "${ticket}", note: Offered a refund.}}
    expect:
      result: {content: [{text: "Added a note to ${ticket}."}]}

  - request: tools/call
    params: {name: get_ticket, arguments: {ticket_id: "${ticket}"}}
    expect:
      result: {content: [{text: {$json: {notes: {$contains: Offered a refund.}}}}]}
