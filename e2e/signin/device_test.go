package signin

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
	"github.com/postern/postern/internal/dpop"
)

// device registers a new key for an account, and returns its file and a way to sign with it.
func (r *rig) device(account, name string) (string, func(url, token string) string) {
	file := filepath.Join(kit.TempDir(r.t), "device.pem")
	r.Must("device", "add", name, "--account", account, "--thumbprint", strings.TrimSpace(r.Must("device", "key", file)))
	key, err := dpop.Load(file)
	check(r.t, err)
	return file, func(url, token string) string {
		proof, err := key.Prove(dpop.Request{Method: "POST", URL: url, Token: token})
		check(r.t, err)
		return proof
	}
}

func TestBoundTokenNeedsItsKey(t *testing.T) {
	r := start(t, "")
	peer, origin := r.Peer(), visitor.Origin(r.Gateway)
	r.Update(r.base + "server: {url: " + origin + "}\n" +
		`layers: [{name: own, for: ["device:home-*"], rules: [{id: no-writes, checkpoints: [shop/put], deny: Not from home.}]},
  {name: managed, rules: [{id: bound, checkpoints: [shop/get], when: 'originator.device == ""', deny: Use a registered device.}]}]`)
	file, prove := r.device("me", "home-pc")
	_, otherKey := r.device("lead", "office")
	r.Run("token", "create", "--account", "me", "--agent", "coder", "--device", "office").Fails("no device")
	token := r.Token("me", "coder", "--device", "home-pc")
	call := func(node *kit.Gateway, ref, input, proof string) kit.Reply {
		return node.With("").Invoke(ref, input, "Authorization", "DPoP "+token, "DPoP", proof, "Host", strings.TrimPrefix(origin, "http://"))
	}
	url := origin + "/v1/invoke"
	kit.Contains(t, r.With(token).Invoke("shop/get@1", `{}`).Want(401, "unauthenticated").Header.Get("WWW-Authenticate"), "DPoP ")
	for _, wrong := range []string{"", otherKey(url, token), prove(origin+"/mcp", token), prove(url, "other"), prove(url, "")} {
		call(r.Gateway, "shop/get@1", `{}`, wrong).Want(401, "unauthenticated")
	}
	kit.Contains(t, r.Agent("me", "unbound").Invoke("shop/get@1", `{}`).Want(403, "denied").Body, "Use a registered device.")
	r.shop.WantCalls(0)

	proof := prove(url, token)
	call(r.Gateway, "shop/get@1", `{"id":1`+strings.Repeat(" ", 200<<10)+`}`, proof).Want(200, "") // a large body authenticates twice
	kit.Contains(t, call(peer, "shop/get@1", `{}`, proof).Want(401, "unauthenticated").Body, "used before")
	call(peer, "shop/put@1", `{}`, prove(url, token)).Want(403, "denied")
	r.recorded("action", "invoke", "outcome", "allowed", "device", "home-pc")

	connect := r.Command("connect", "--url", r.URL, "--device-key", file)
	connect.Env = []string{"POSTERN_TOKEN=" + token}
	connect.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop_get"}}` + "\n")
	kit.Run(t, connect).OK(`"result"`)

	me := visitor.Enrolled(t, r.Gateway, "me")
	kit.Lacks(t, want(t, me.Open("/console/devices"), 200, "home-pc").Body, "office")
	want(t, me.Act("/console/devices/office/remove", nil), 400)
	want(t, me.Act("/console/devices/home-pc/remove", nil), 200, "No device yet")
	call(peer, "shop/get@1", `{}`, prove(url, token)).Want(401, "unauthenticated")
	r.shop.WantCalls(2)
	kit.Eventually(t, "it is an alert", func() bool { return strings.Contains(r.Must("alert", "list"), "without a fresh proof") })
}

func TestConsentBindsToDevice(t *testing.T) {
	r := start(t, "")
	_, prove := r.device("me", "laptop")
	me, endpoint := visitor.Enrolled(t, r.Gateway, "me"), visitor.Origin(r.Gateway)+tokenPath
	client := me.Register("editor")
	code := client.Code(want(t, client.Ask(), 200, "Only laptop"), "device", "laptop")
	want(t, me.Post(tokenPath, client.Redeeming(code)), 400, "invalid_dpop_proof")
	tokens := want(t, me.Post(tokenPath, client.Redeeming(code), "DPoP", prove(endpoint, "")), 200, `"token_type":"DPoP"`)
	want(t, me.Post(tokenPath, client.Refreshing(tokens)), 400, "invalid_dpop_proof")
	r.get(tokens).Want(401, refused)
	r.shop.WantCalls(0)
	token := want(t, me.Post(tokenPath, client.Refreshing(tokens), "DPoP", prove(endpoint, "")), 200).Get("access_token")
	r.With("").Call("shop_get", `{}`, "Authorization", "DPoP "+token, "DPoP", prove(r.URL+"/mcp", token)).WantCode("")
}
