package gate

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/target/page"
)

// Pages returns what takes the sockets of pages.
func (g *Gate) Pages() *page.Hub { return g.pages }

func (r *request) pageOf(c *catalog.Checkpoint) *config.Page {
	return r.state.revision.Services[c.Service].Page
}

// findTab chooses the tab for a call to a page, or says why none takes it. Ending a
// connection moves the epoch, so what is read here still holds when the call is admitted.
func (g *Gate) findTab(ctx context.Context, r *request) *Refusal {
	c, settings := r.checkpoint, r.pageOf(r.checkpoint)
	if settings == nil {
		return nil
	}
	tab, err := g.pages.Find(ctx, r.agent.ID, c.Service, settings)
	if err == nil {
		err = tab.Takes(c, r.input.Bytes)
	}
	if err == nil {
		r.declared, err = tab.Exposure()
	}
	switch {
	case err == nil:
		r.tab = tab.Tab
		return nil
	case errors.Is(err, page.ErrNoTab):
		return refuse(TargetUnavailable, "No tab of %s is connected to this agent. Ask your user to open %s and connect it.",
			c.Service, strings.Join(settings.Origins, " or ")).because("no_tab")
	case errors.Is(err, page.ErrReadOnly):
		return refuse(Denied, "Your user connected this page for reading only.").because("out_of_scope")
	case errors.Is(err, page.ErrNotOffered):
		return refuse(TargetUnavailable, "The page does not offer %s right now. List what it offers.", c.Ref()).because("not_offered").retry(time.Second)
	case errors.Is(err, page.ErrRedefined):
		return refuse(TargetNotAdmitted, "In this tab, %s does not match its pin. Your user can reload the page, or an operator review it with `postern pin`.", c.Ref()).because("drift")
	case errors.Is(err, page.ErrNotShown):
		return refuse(TargetNotAdmitted, "The page is not showing this record. Its describe tool gives those that it shows.").because("record_not_shown")
	}
	return AsRefusal(g.failure(err))
}

// turnedAway explains a call that was admitted and that the page's library did not run.
func turnedAway() *Refusal {
	return refuse(TargetNotAdmitted, "The page has changed since it was read, or the input has a number beyond 2^53. Read the page again, and use its new aliases.")
}

// offered returns the test of whether the caller's tab offers a checkpoint now. What is no page's passes it.
func (g *Gate) offered(ctx context.Context, r *request) func(*catalog.Checkpoint) bool {
	tabs := map[string]*page.Tab{}
	return func(c *catalog.Checkpoint) bool {
		settings := r.pageOf(c)
		if settings == nil {
			return true
		}
		if _, known := tabs[c.Service]; !known {
			tab, err := g.pages.Find(ctx, r.agent.ID, c.Service, settings)
			if g.failure(err) != nil {
				return false
			}
			tabs[c.Service] = tab
		}
		return tabs[c.Service].Offers(c) == nil
	}
}

// pageKind gives a page's failure the form of its results, so that its fields too are shown only
// where listed. A rule that tightens cannot be checked against a message, which is then withheld whole.
func (r *request) pageKind(kind disclosure.Kind) disclosure.Kind {
	if r.pageOf(r.checkpoint) != nil && len(r.decision.Tighter) == 0 {
		return disclosure.Value
	}
	return kind
}
