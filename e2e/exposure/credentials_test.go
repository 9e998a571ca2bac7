package exposure_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/kit"
)

// githubToken is put together at run time, so that no scanner takes this file for a leak.
func githubToken(seed string) string { return fmt.Sprintf("ghp_%x", sha256.Sum256([]byte(seed)))[:40] }

func TestWhatCannotBeCheckedForCredentialsDoesNotPass(t *testing.T) {
	t.Parallel()
	secret := githubToken("secret")
	flood := strings.Repeat("xoxe-.", 20_000) + " " + secret
	files := kit.NewTarget(t, kit.Read("read", "").With(func(*kit.Call) string { return kit.Text(flood) }), kit.Write("write", `{"text":{"type":"string"}}`))
	agent := kit.Serve(t, configuration(files, "\n")).Agent("me", "coder")
	read := agent.Invoke("shop/read@1", `{}`).Want(403, "result_withheld").Body
	kit.Contains(t, read, "The call ran", "begin like credentials")
	kit.Lacks(t, read, secret)
	kit.Contains(t, agent.Invoke("shop/write@1", `{"text":"`+flood+`"}`).Want(403, "data_flow_denied").Body, "begin like credentials")
	files.WantCalls(1)
}

func TestCredentialsInBothDirections(t *testing.T) {
	t.Parallel()
	secret, exempt := githubToken("secret"), githubToken("fixture")
	file := "A=" + secret + "\nB=" + exempt + "\nC=AKIAIOSFODNN7" + "EXAMPLE\n"
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	jwt := part(`{"alg":"HS256"}`) + "." + part(`{"role":"admin"}`) + "." + part(secret)
	file += "D=" + jwt
	files := kit.NewTarget(t,
		kit.Read("read", "").With(func(*kit.Call) string { return kit.Structured(`{"text":` + kit.Quote(file) + `}`) }),
		kit.Write("write", `{"text":{"type":"string"}}`),
		kit.Write("keep", `{"name":{"type":"string"},"value":{"type":"string"}}`),
	)
	g := kit.Serve(t, configuration(files, "\n    checkpoints: {keep: {allow_credentials: [input.value, output.value]}}\n")+
		fmt.Sprintf("credentials: {allow: [\"sha256:%x\"]}\n", sha256.Sum256([]byte(exempt))))
	agent := g.Agent("me", "coder")

	read := agent.Call("shop_read", `{}`).WantCode("")
	text := kit.Get(read.Text(), "text")
	kit.Contains(t, text, "A=[postern-redacted:github-pat:", "]\nB="+exempt, "EXAMPLE\nD=[postern-redacted:jwt:")
	kit.Lacks(t, read.Body, secret, jwt)

	kit.Contains(t, agent.Invoke("shop/write@1", `{"text":`+kit.Quote(text)+`}`).Want(400, "invalid_input").Body, "overwrite the real value", "did not run")
	for _, input := range []string{`{"text":"use ` + secret + `"}`, `{"text":"` + jwt + `"}`, `{"text":"` + agent.Token + `"}`} {
		kit.Lacks(t, agent.Invoke("shop/write@1", input).Want(403, "data_flow_denied").Body, secret, agent.Token)
	}
	agent.Invoke("shop/keep@1", `{"name":"`+secret+`"}`).Want(403, "data_flow_denied")
	files.WantCalls(1)
	kit.Contains(t, g.Run("explain", "--account", "me", "--agent", "coder", "shop/write", `{"text":"`+secret+`"}`).Text(), "holds a credential")

	agent.Invoke("shop/write@1", `{"text":"`+exempt+`"}`).Want(200, "")
	kit.Contains(t, agent.Invoke("shop/keep@1", `{"value":"`+secret+`"}`).Want(200, "").Body, secret)
	kit.Contains(t, files.WantCalls(3)[2].Arguments, secret)
	nowhere(t, g, secret)
}
