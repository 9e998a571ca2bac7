// Package change tests, through the binary, the commands with which policy is changed safely.
package change

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

const base = `accounts:
  me: {groups: [support], roles: [admin], attributes: {tenant: acme}}
  lead: {groups: [finance]}
expose: [{checkpoints: ["*"]}]
services:
  shop:
    mcp: TARGET
    checkpoints:
      get: {resource: "customers/{id}"}
      refund: {resource: "customers/{id}/refunds"}
      find: {resource: "people/{email}", input: {email: {sensitive: true}}}
      read: {resource: "files/{path:path}"}
      fetch: {resource: "hosts/{url:host}"}
`

const rights = `entitle:
  - {to: [group:support], checkpoints: [shop/get, shop/refund, shop/find, shop/read, shop/fetch, shop/close]}
`

const finance = `layers:
  - name: finance
    rules:
      - {id: cap, checkpoints: [shop/refund], when: input.amount > 1000, deny: Ask the finance desk.}
      - {id: review, checkpoints: [shop/refund], when: input.amount > 50, require: {approval: {by: [group:finance]}}}
`

func tools() []kit.Tool {
	const id = `{"id":{"type":["integer","string"]},"amount":{"type":"number"}}`
	return []kit.Tool{kit.Read("get", id), kit.Write("refund", id), kit.Read("find", `{"email":{"type":"string"}}`),
		kit.Read("read", `{"path":{"type":"string"}}`), kit.Read("fetch", `{"url":{"type":"string"}}`), kit.Destructive("close", ""), kit.Read("secret", "")}
}

type rig struct {
	*kit.Gateway
	t     *testing.T
	shop  *kit.Target
	agent *kit.Agent
	base  string
}

// serve starts a gateway with a shop behind it, and this policy.
func serve(t *testing.T, policy string) *rig {
	t.Parallel()
	r := &rig{t: t, shop: kit.NewTarget(t, tools()...)}
	r.base = strings.Replace(base, "TARGET", r.shop.HTTP(), 1)
	r.Gateway = kit.Serve(t, r.base+policy)
	r.agent = r.Agent("me", "coder")
	return r
}

func (r *rig) call(name, input string) kit.Reply { return r.agent.Invoke("shop/"+name+"@1", input) }

// test runs `postern test` on a table.
func (r *rig) test(table string, flags ...string) kit.Output {
	r.t.Helper()
	kit.WriteFile(r.t, filepath.Join(r.Dir, "calls.yaml"), table)
	return r.Run(append([]string{"test", "calls.yaml"}, flags...)...)
}
