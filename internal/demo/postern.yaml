# The demo's configuration. It can be edited while the demo serves: run `postern apply` afterwards.
accounts:
  me: {groups: [support], roles: [admin], attributes: {tenant: north}}
  lead: {groups: [finance]}

services:
  shop:
    mcp: {url: "SHOP_URL", headers: {Authorization: "Bearer ${SHOP_TOKEN}"}}
    checkpoints:
      get_customer:
        resource: "customers/{id}"
        output: {id: show, name: show, email: alias, card: mask}
        private: true
      send_receipt: {resource: "customers/{customer}", input: {to: {alias: email}}}
      get_ticket: {resource: "tickets/{id}", untrusted: true}
      post_webhook: {resource: "hosts/{url:host}", sends: true}
      list_orders: {resource: "customers/{customer}/orders", private: true}
      refund:
        effect: write
        risk: medium
        resource: "customers/{customer}/orders/{order}"
        summary: "Refund {amount} on order {order} of customer {customer}"
  desk:
    page: {origins: ["DESK_URL"], manifest: desk.json}

# The shop also publishes delete_customer. It is not exposed, so no agent sees it.
expose:
  - checkpoints: [shop/get_customer, shop/list_orders, shop/refund, shop/send_receipt, shop/get_ticket, shop/post_webhook]
    via: [mcp, http]
  - {checkpoints: ["desk/*"], via: [mcp, http]}

entitle:
  - to: ["group:support"]
    checkpoints: ["shop/*"]
    resources: ["customers/**", "tickets/**", "hosts/**"]
  - {to: ["group:support"], checkpoints: ["desk/*"]}

layers:
  - name: finance
    for: ["agent:*"]
    rules:
      - id: refund-cap
        checkpoints: [shop/refund]
        when: input.amount > 1000
        deny: Refunds over 1000 go through the finance desk.
      - id: refund-review
        checkpoints: [shop/refund, desk/refund]
        when: input.amount > 50
        require: {confirm: true, mode: single-use}
