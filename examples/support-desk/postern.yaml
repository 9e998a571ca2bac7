accounts:
  me: {groups: [support], attributes: {tenant: north}}
  lead: {groups: [support], attributes: {tenant: north}}

services:
  desk:
    page:
      origins: ["http://localhost:7421"]
      manifest: desk/manifest.json

expose:
  - {checkpoints: ["desk/*"], via: [mcp, http]}

entitle:
  - {to: ["group:support"], checkpoints: ["desk/*"]}

layers:
  - name: finance
    rules:
      - id: refund-review
        checkpoints: [desk/refund]
        when: input.amount > 50
        require: {confirm: true, mode: single-use}
