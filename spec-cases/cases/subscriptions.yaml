name: subscriptions/standing
about: It stays open while the other cases run, and through the end of input.
when: { since: 2026-07-28 }
stage: opening
steps:
  - request: subscriptions/listen
    params: { notifications: "${everything}" }
    id: standing
---
name: subscriptions/narrow
about: These stay open too, so that anything beyond their filters shows.
when: { since: 2026-07-28 }
stage: opening
each:
  filter:
    - { toolsListChanged: true }
    - { promptsListChanged: true, toolsListChanged: false }
    - { resourcesListChanged: true, resourceSubscriptions: [] }
    - { resourceSubscriptions: "${everything.resourceSubscriptions}" }
steps:
  - { request: subscriptions/listen, params: { notifications: "${filter}" } }
---
name: subscriptions/lists-at-the-outset
about: Any later change is then one that the open listens should tell of.
when: { since: 2026-07-28 }
stage: opening
each:
  method: $short-lists
steps:
  - list: ${method}
---
name: subscriptions/cancelled
when: { since: 2026-07-28 }
session: second
steps:
  - { request: subscriptions/listen, params: { notifications: {} }, id: empty, as: listen }
  - cancel: listen
  - { request: subscriptions/listen, params: { notifications: "${everything}" }, id: 0, as: listen }
  - cancel: listen
---
name: subscriptions/changes-on-listens
when: { since: 2026-07-28 }
stage: late
each:
  change: $changes
steps:
  - request: subscriptions/listen
    params: { notifications: { toolsListChanged: true, resourceSubscriptions: ["${change.uri}"] } }
    as: cancelled
  - cancel: cancelled
  - request: subscriptions/listen
    params: { notifications: { resourceSubscriptions: ["${change.other}", "${change.uri}"] } }
    as: watch
  - list: ${change.lists}
  - list: ${change.lists}
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - { request: tools/call, params: "${change.params}" }
  - pause: 150
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - list: ${change.lists}
  - cancel: watch
---
name: subscriptions/changes-in-a-session
about: The change is made again after unsubscribing, when no update may come.
when: { until: 2025-11-25 }
stage: late
each:
  change: $changes
steps:
  - { request: resources/subscribe, params: { uri: "${change.uri}" } }
  - { request: resources/subscribe, params: { uri: "${change.uri}" } }
  - { request: resources/subscribe, params: { uri: "${change.other}" } }
  - { request: resources/unsubscribe, params: { uri: "${change.other}" } }
  - list: ${change.lists}
  - list: ${change.lists}
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - { request: tools/call, params: "${change.params}" }
  - pause: 150
  - { request: resources/read, params: { uri: "${change.uri}" } }
  - list: ${change.lists}
  - { request: resources/unsubscribe, params: { uri: "${change.uri}" } }
  - { request: tools/call, params: "${change.params}" }
  - pause: 50
  - list: ${change.lists}
