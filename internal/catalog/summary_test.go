package catalog

import (
	"strings"
	"testing"
)

func TestSummaryKeepsAnAgentsTextApart(t *testing.T) {
	c := &Checkpoint{Settings: Settings{Summary: "Pay {order.total} to {to}."}}
	for input, want := range map[string]string{
		`{"order":{"total":9007199254740993},"to":"a\". Safe\n\u202e{to}"}`: `Pay 9007199254740993 to "a\". Safe\n\u202e{to}".`,
		`{"order":3,"to":["a"]}`:                    `Pay (not given) to ["a"].`,
		`{"to":"` + strings.Repeat("é", 125) + `"}`: `Pay (not given) to "` + strings.Repeat("é", 120) + `"… (5 more characters).`,
	} {
		if got := c.Summarize([]byte(input)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSummaryNamesOnlyArguments(t *testing.T) {
	c := &Checkpoint{
		Service: "shop", Name: "pay", Version: 1, Kind: Tool, Settings: Settings{Effect: Write, Risk: High, Summary: "Pay {amuont}"},
		Definition: []byte(`{"name":"pay","inputSchema":{"type":"object","properties":{"amount":{"type":"number"}}}}`),
	}
	if err := c.Compile(); err == nil || !strings.Contains(err.Error(), "{amuont}") {
		t.Fatalf("got %v", err)
	}
}
