package protocol

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/e2e/kit/visitor"
)

// call gives the text of a tool's result or error.
func call(t *testing.T, s *mcp.ClientSession, tool string, arguments map[string]any) string {
	result, err := s.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil || len(result.Content) == 0 {
		return fmt.Sprint(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// answering is a client that gives this name, and passes on the questions.
func answering(name string, questions chan<- string) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		questions <- r.Params.Message
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": name}}, nil
	}}
}

func TestElicitationCrossesEras(t *testing.T) {
	eachServer(t, func(t *testing.T, l *library, at string) {
		g := kit.Serve(t, kit.AllowAll+"services: {lib: {mcp: "+at+", may_ask: [elicitation]}}")
		for i, era := range kit.Eras {
			a, questions := g.Agent("me", fmt.Sprint("coder", i)), make(chan string, 8)
			kit.Contains(t, call(t, a.ConnectWith(era, "/mcp", answering("lead", questions)), "lib_save", map[string]any{"ask": "Use KEY?"}), "saved lead")
			question := next(t, questions)
			kit.Contains(t, question, "lib asks: Use ")
			kit.Lacks(t, question, fakeKey)

			kit.Contains(t, call(t, a.ConnectWith(era, "/mcp", answering(fakeKey, questions)), "lib_save", map[string]any{"ask": "Key?"}), "credential")
			kit.Lacks(t, call(t, a.Connect(era), "lib_save", map[string]any{"ask": "Anyone?"}), "saved")
			want(t, "writes", &l.writes, int64(i+1))
		}
		audited(t, g, "action", "ask", "outcome", "allowed", "service", "lib", "detail", "elicitation")
		audited(t, g, "action", "answer", "outcome", "denied", "reason", "credential")
	})
}

func TestAnApprovedCallCanAsk(t *testing.T) {
	eachServer(t, func(t *testing.T, l *library, at string) {
		g := kit.Serve(t, kit.AllowAll+"services: {lib: {mcp: "+at+", may_ask: [elicitation], checkpoints: {save: {risk: high}}}}\n"+
			"layers: [{name: pace, rules: [{limit: {calls: 4, per: 24h}}]}]") // its questions and answers are no further calls
		me, a := visitor.Enrolled(t, g, "me"), g.Agent("me", "coder")
		for _, era := range kit.Eras {
			s := a.ConnectWith(era, "/mcp", answering("lead", make(chan string, 8)))
			for _, resumes := range []bool{true, false} {
				tool, arguments := "lib_save", map[string]any{"ask": fmt.Sprint(era, resumes)}
				held := call(t, s, tool, arguments)
				me.Act("/console/approve", url.Values{"id": {regexp.MustCompile(`apr_\w+`).FindString(held)}})
				if resumes {
					tool, arguments = "postern_resume", map[string]any{"command": regexp.MustCompile(`cmd_\w+`).FindString(held)}
				}
				kit.Contains(t, call(t, s, tool, arguments), "saved lead")
			}
		}
		want(t, "writes", &l.writes, 4)
	})
}

func TestQuestionsNeedMayAskAndShownProse(t *testing.T) {
	l := newLibrary()
	at := l.at(t, kit.NewEra)
	g := kit.Serve(t, kit.AllowAll+`services:
  lib: {mcp: `+at+`, may_ask: [sampling]}
  masked: {mcp: `+at+`, may_ask: [elicitation], checkpoints: {save: {output: {id: show}}}}`)
	questions := make(chan string, 8)
	for _, era := range kit.Eras {
		s := g.Agent("me", "coder").ConnectWith(era, "/mcp", answering("lead", questions))
		kit.Contains(t, call(t, s, "lib_save", map[string]any{"ask": era}), "may not ask for elicitation")
		kit.Lacks(t, call(t, s, "masked_save", map[string]any{"ask": era}), "saved")
	}
	if len(questions) > 0 {
		t.Fatalf("the client was asked %q", <-questions)
	}
	want(t, "writes", &l.writes, 0)
	audited(t, g, "action", "ask", "outcome", "denied", "reason", "may_not_ask")
	audited(t, g, "action", "ask", "outcome", "denied", "reason", "withheld")
	g.Write(kit.AllowAll + "services: {lib: {mcp: " + at + ", may_ask: [sample]}}")
	g.Run("check").Fails("sampling")
}

func TestAStateContinuesOneCommandOnce(t *testing.T) {
	l := newLibrary()
	g := kit.Serve(t, kit.AllowAll+"services: {lib: {mcp: "+l.at(t, kit.NewEra)+", may_ask: [elicitation], timeout: 2s}}")
	a := g.Agent("me", "coder")
	begin := func(ask string) string {
		first := modern(a, "tools/call", "lib_save", `"arguments":{"ask":"`+ask+`"},`)
		kit.Contains(t, first.Body, "input_required")
		kit.Lacks(t, first.Body, "service's-own")
		return first.Get("result", "requestState")
	}
	retry := func(a *kit.Agent, ask, state string) kit.Reply {
		return modern(a, "tools/call", "lib_save", `"arguments":{"ask":"`+ask+`"},"requestState":"`+state+`",
			"inputResponses":{"name":{"action":"accept","content":{"name":"lead"}}},`)
	}
	state := begin("one")
	refused(t, retry(a, "one", state+"x"), "invalid_input")
	refused(t, retry(a, "other", state), "invalid_input")
	refused(t, retry(g.Agent("me", "second"), "one", state), "invalid_input")
	modern(a, "tools/call", "lib_save", `"arguments":{"ask":"one"},`).WantCode("duplicate_suspected")
	want(t, "rounds", &l.rounds, 1)

	time.Sleep(2100 * time.Millisecond) // a person's time is not the service's
	answers := make(chan kit.Reply, 8)
	for range cap(answers) {
		go func() { answers <- retry(a, "one", state) }()
	}
	saved := 0
	for range cap(answers) {
		if next(t, answers).Text() == "saved lead" {
			saved++
		}
	}
	if saved != 1 {
		t.Fatalf("%d retries succeeded", saved)
	}
	want(t, "rounds", &l.rounds, 2)

	state = begin("two")
	g.Must("pause")
	kit.Contains(t, retry(a, "two", state).Body, "no longer allowed")
	g.Must("resume")
	state = begin("three")
	g.Must("revoke", "--agent", "coder")
	refused(t, retry(a, "three", state), "unauthenticated")
	want(t, "writes", &l.writes, 1)
}

func TestASharedStreamIsNeverGuessedAt(t *testing.T) {
	l := newLibrary()
	entered, release := make(chan bool), make(chan bool)
	mcp.AddTool(l.Server, &mcp.Tool{Name: "hold", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			entered <- true
			<-release
			return nil, nil, nil
		})
	g := kit.Serve(t, kit.AllowAll+"services: {lib: {mcp: "+l.at(t, sse)+", may_ask: [elicitation]}}")
	questions, held := make(chan string, 8), make(chan string)
	asker := g.Agent("me", "asker").ConnectWith(kit.OldEra, "/mcp", answering("asker", questions))
	other := g.Agent("me", "other").ConnectWith(kit.OldEra, "/mcp", answering("other", questions))
	go func() { held <- call(t, other, "lib_hold", nil) }()
	next(t, entered)
	text := call(t, asker, "lib_save", map[string]any{"ask": "Whose?"})
	close(release)
	if kit.Contains(t, text, "cannot be traced"); len(questions) > 0 {
		t.Fatalf("somebody was asked %q", <-questions)
	}
	next(t, held)
	kit.Contains(t, call(t, asker, "lib_save", map[string]any{"ask": "Now?"}), "saved asker")
}

func TestLogMessagesReachOnlyTheirCaller(t *testing.T) {
	eachServer(t, func(t *testing.T, _ *library, at string) {
		g := kit.Serve(t, kit.AllowAll+"services: {lib: {mcp: "+at+"}}")
		a, other := g.Agent("me", "coder"), g.Agent("me", "other")
		chat := func(a *kit.Agent, say string) string {
			return a.Call("lib_chat", `{"say":"`+say+`"}`).WantCode("").Body
		}
		kit.Lacks(t, chat(a, "unwanted"), "notifications/message")
		a.MCP("logging/setLevel", `{"level":"info"}`).WantCode("")
		heard := chat(a, "mine")
		kit.Contains(t, heard, "notifications/message", "mine", `"postern/service":"lib"`)
		kit.Lacks(t, heard, "detail", fakeKey)
		kit.Lacks(t, chat(other, "theirs"), "notifications/message")
		kit.Lacks(t, chat(a, "mine"), "theirs")
	})
}

func TestLabelsHoldForResourcesAndAnswers(t *testing.T) {
	l := newLibrary()
	l.AddResource(&mcp.Resource{URI: "crm://customers/7", Name: "seven"}, l.read)
	g := kit.Serve(t, kit.AllowAll+`services:
  lib:
    mcp: `+l.at(t, kit.NewEra)+`
    may_ask: [elicitation]
    checkpoints: {"resource:crm:*": {private: true}, "resource:docs:*": {untrusted: true}, save: {sends: true}}
tasks: {chatting: {tools: {chat: lib/chat@1}}}`)
	a := g.Agent("me", "coder")
	state := modern(a, "tools/call", "lib_save", `"arguments":{"ask":"Name?"},`).Get("result", "requestState")
	kit.Contains(t, a.MCP("resources/list", "{}").Body, "seven")
	kit.Contains(t, read(a, "docs://page").Body, "postern/untrusted")
	kit.Contains(t, modern(a, "tools/call", "lib_save", `"arguments":{"ask":"Name?"},"requestState":"`+state+`",
		"inputResponses":{"name":{"action":"accept","content":{"name":"seven"}}},`).Body, "may not be sent out")
	want(t, "rounds", &l.rounds, 1)

	task := a.ConnectWith(kit.NewEra, "/mcp/chatting", nil)
	if _, err := task.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "notes://readme"}); err == nil || len(ok(task.ListPrompts(t.Context(), nil))(t).Prompts) > 0 {
		t.Fatal("a task's endpoint has more than its tools")
	}
}
