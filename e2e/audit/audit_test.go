// Package audit tests the audit commands through the binary, on both stores.
package audit

import (
	"bufio"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

const trace = "4bf92f3577b34da6a3ce929d0e0e4736"

// A shop is a running gateway whose log holds two refunds and a denial.
type shop struct {
	*kit.Gateway
	target  *kit.Target
	me      *kit.Agent
	command string // of the first refund
}

func eachShop(t *testing.T, test func(*testing.T, *shop)) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, location string) {
		s := &shop{target: kit.NewTarget(t, kit.Write("refund", `{"customer":{"type":"string"},"amount":{"type":"integer"}}`))}
		s.Gateway = kit.New(t, `accounts: {me: {}, lead: {}}
services:
  shop:
    mcp: `+s.target.HTTP()+`
    checkpoints: {refund: {resource: "customers/{customer}/orders"}}
expose: [{checkpoints: ["*"], via: [http]}]
entitle: [{to: ["account:me", "account:lead"], checkpoints: ["*"]}]
layers: [{name: finance, rules: [{id: cap, checkpoints: [shop/refund], when: input.amount > 1000, deny: Too much.}]}]
`)
		s.Store = location
		s.Pin()
		s.Start()
		s.me = s.Agent("me", "coder")
		s.command = s.refund(s.me, "42", 5, "traceparent", "00-"+trace+"-00f067aa0ba902b7-01").Want(http.StatusOK, "").Command()
		s.refund(s.Agent("lead", "reviewer"), "421", 6).Want(http.StatusOK, "")
		s.refund(s.me, "7", 987654321).Want(http.StatusForbidden, "denied")
		test(t, s)
	})
}

func (*shop) refund(a *kit.Agent, customer string, amount int, headers ...string) kit.Reply {
	return a.Invoke("shop/refund@1", fmt.Sprintf(`{"customer":%q,"amount":%d}`, customer, amount), headers...)
}

// size is the number of records. Unlike a listing, asking for it adds none.
func (s *shop) size() int {
	size, _ := strconv.Atoi(strings.Split(s.Must("audit", "head"), "\n")[1])
	return size
}

func TestList(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		for flags, want := range map[string]string{
			"--account lead":                      "allowed succeeded",
			"--agent coder":                       "allowed succeeded denied",
			"--resource customers/42":             "allowed succeeded",
			"--checkpoint shop/refund@2":          "",
			"--checkpoint shop/refund --limit 2":  "succeeded denied",
			"--trace " + trace:                    "allowed succeeded",
			"--command " + s.command:              "allowed succeeded",
			"--outcome denied --since 1h":         "denied",
			"--outcome denied --until 2020-01-01": "",
			"--kind outcome --after 0 --limit 1":  "succeeded",
			"--since 2999-01-01T00:00:00.5+02:00": "",
		} {
			var got []string
			for _, r := range s.Audit(append(strings.Fields(flags), "--action", "invoke")...) {
				got = append(got, r["outcome"].(string))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: %v, want %s", flags, got, want)
			}
		}
		decision := s.Must("audit", "list", "--json", "--command", s.command, "--kind", "decision")
		kit.Contains(t, decision, `"account":"me"`, `"originator":{"name":"coder","verified":true}`, `"service":"shop"`, `"checkpoint_version":1`,
			`"revision":1`, `"ancestry":["customers","customers/42","customers/42/orders"]`, `"mode":"automatic"`,
			`"challenge":`, `"approval":`, `"grant":`, `"input_class":`, `"result_class":`)
		kit.Lacks(t, decision, `"path":[]`, `"digest":""`, `"instance":""`, `"delegation":""`)
		kit.Lacks(t, s.Must("audit", "list", "--json"), "987654321")

		s.me.Invoke("shop/\x1b[2J\u202e@1", `{}`)
		table := s.Must("audit", "list")
		kit.Contains(t, table, "me/coder", "customers/7/orders", "finance/cap", "token.create", s.command)
		kit.Lacks(t, table, "\x1b", "\u202e")
		s.Run("audit", "list", "--since", "yesterdayish").Fails("give a time such as")
		s.Run("audit", "list", "--after", "1000").Fails("there is no record 1000")
	})
}

func TestFollowResumes(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		size := s.size()
		cmd := s.Command("audit", "list", "--json", "--follow", "--after", fmt.Sprint(size-2))
		out, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot follow", err)
		}
		stuck := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		defer func() { stuck.Stop(); _, _ = cmd.Process.Kill(), cmd.Wait() }()
		lines := bufio.NewScanner(out)
		for want := size - 1; want < size+3; want++ { // the last record, this reading, and a call
			if !lines.Scan() || kit.Raw(lines.Text(), "index") != fmt.Sprint(want) {
				t.Fatalf("got %q, want record %d", lines.Text(), want)
			}
			if want == size {
				s.refund(s.me, "8", 1).Want(http.StatusOK, "")
			}
		}
	})
}

func TestProofIsCheckedByThePublicKeyAlone(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		proof, key := s.Must("audit", "prove", s.command), s.Must("audit", "key")
		kit.Lacks(t, proof, "reviewer")
		s.Run("audit", "prove", "cmd_none").Fails("no record")
		elsewhere := kit.New(t, "")
		check := func(proof string) kit.Output {
			return elsewhere.Run("audit", "verify", "--key", key, "--proof", kit.WriteFile(t, filepath.Join(elsewhere.Dir, "proof.json"), proof))
		}
		check(proof).OK("Verified", "customers/42/orders", "succeeded")
		check(strings.Replace(proof, "customers/42", "customers/43", 1)).Fails("is not in the log")
	})
}

func TestExportEraseAndPrune(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		export := s.Must("audit", "export", "--account", "lead")
		kit.Contains(t, export, "customers/421", "token.create")
		kit.Lacks(t, export, "coder")
		head := kit.WriteFile(t, filepath.Join(s.Dir, "head"), s.Must("audit", "head"))

		s.Run("audit", "erase", "--account", "lead").Fails("--yes")
		s.Update(strings.NewReplacer(", lead: {}", "", `, "account:lead"`, "").Replace(kit.ReadFile(t, s.Config)))
		s.Run("audit", "erase", "--account", "lead", "--yes").OK("5 records")
		s.Run("audit", "erase", "--resource", "customers/7", "--yes").OK("1 record")
		s.Run("audit", "verify", "--head", head).OK("6 of them erased")
		all := s.Must("audit", "list", "--json")
		kit.Contains(t, all, "audit.export", "audit.erase", "customers/42/orders", `"erased":true`)
		kit.Lacks(t, all, "lead", "reviewer", "customers/421", "customers/7")

		s.Run("audit", "prune", "--before", "2999-01-01", "--yes").Fails("in the past")
		s.Run("audit", "prune", "--before", time.Now().Format(time.RFC3339Nano), "--yes").OK("Pruned")
		s.Must("audit", "prove", s.refund(s.me, "9", 1).Want(http.StatusOK, "").Command())
		s.Run("audit", "verify").OK("4 records verified", "pruned")
		s.Run("audit", "verify", "--head", head).Fails("use a later head")
	})
}

func TestRootKeyRotation(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		file := filepath.Join(s.Dir, ".postern", "key")
		old, head := kit.ReadFile(t, file), kit.WriteFile(t, filepath.Join(s.Dir, "head"), s.Must("audit", "head"))
		s.Run("key", "rotate").OK("Rotated")
		if retired, _ := filepath.Glob(file + ".retired-*"); len(retired) != 1 || kit.ReadFile(t, retired[0]) != old {
			t.Errorf("the old key, which earlier backups need, was not kept: %v", retired)
		}
		s.refund(s.me, "10", 1).Want(http.StatusOK, "")
		s.Restart()
		s.refund(s.me, "42", 5).Want(http.StatusConflict, "duplicate_suspected") // its digest is still the same
		s.Run("audit", "verify", "--head", head).OK()
		if len(s.Audit("--action", "key.rotate")) != 1 {
			t.Error("the rotation is not in the log")
		}
		env := s.Env
		s.Env = append(slices.Clone(env), "POSTERN_KEY="+old)
		s.Run("audit", "list").Fails("not the store's root key")
		s.Env = env
	})
}
