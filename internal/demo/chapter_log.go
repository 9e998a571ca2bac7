package demo

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/audit"
)

func verifiedLog(ctx context.Context, t *tour) error {
	t.say("   Each decision was on disk before its call could leave. Records hold no input and no result.\n")
	for entry, err := range t.home.Log.Search(ctx, audit.Filter{Kind: audit.Decision, Action: "invoke"}) {
		if err != nil {
			return err
		}
		line := fmt.Sprintf("   %3d  %-14s %-23s %-22s %-8s %s", entry.Index, entry.Agent, entry.Checkpoint,
			strings.Join(entry.Resources, " "), entry.Outcome, cmp.Or(entry.Rule, entry.Reason))
		t.say("%s", strings.TrimRight(line, " "))
	}
	report, err := t.home.Log.Verify(ctx, audit.VerifyOptions{})
	if err != nil {
		return err
	}
	if len(report.Damage) > 0 {
		return fmt.Errorf("the log is damaged: %v", report.Damage)
	}
	t.say("\n   Verified: all %d records match the log's Merkle tree. An edited, deleted or moved one would not.", report.Checked)
	return nil
}
