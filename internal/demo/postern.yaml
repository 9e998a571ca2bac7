# The demo's configuration. It can be edited while the demo serves: run `postern apply` afterwards.
accounts:
  me: {groups: [support], roles: [admin]}
  lead: {groups: [finance]}

services:
  shop:
    mcp: {url: "SHOP_URL", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
    checkpoints:
      get_customer: {resource: "customers/{id}"}
      list_orders: {resource: "customers/{customer}/orders"}
      refund:
        effect: write
        risk: medium
        resource: "customers/{customer}/orders/{order}"
        summary: "Refund {amount} on order {order} of customer {customer}"

# The shop also publishes delete_customer. It is not exposed, so no agent sees it.
expose:
  - checkpoints: [shop/get_customer, shop/list_orders, shop/refund]
    via: [mcp, http]

entitle:
  - to: ["group:support"]
    checkpoints: ["shop/*"]
    resources: ["customers/**"]

layers:
  - name: finance
    for: ["agent:*"]
    rules:
      - id: refund-cap
        checkpoints: [shop/refund]
        when: input.amount > 1000
        deny: Refunds over 1000 go through the finance desk.
      - id: refund-review
        checkpoints: [shop/refund]
        when: input.amount > 50
        require: {confirm: true, mode: single-use}
