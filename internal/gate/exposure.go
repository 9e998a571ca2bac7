package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/alias"
	"github.com/postern/postern/internal/audit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/command"
	"github.com/postern/postern/internal/disclosure"
	"github.com/postern/postern/internal/target"
)

// resolveAliases returns the input with its aliases replaced by their values.
func (g *Gate) resolveAliases(ctx context.Context, r *request) (input []byte, err error) {
	input, r.aliases, err = g.aliases.Resolve(ctx, r.agent.Account, r.ran, r.Input)
	return input, refuseMisuse(err)
}

// vetInput refuses an alias of another record, a credential and a placeholder for
// one. It reads what the agent wrote, so a credential may still travel by alias.
func (g *Gate) vetInput(_ context.Context, r *request) error {
	if r.readsResult() {
		return nil
	}
	if err := alias.Bind(r.aliases, r.input.Resources); err != nil {
		return refuseMisuse(err)
	}
	switch found := g.scrubber(r).Inspect(r.Input, r.checkpoint.CredentialFields("input")); {
	case found == nil:
		return nil
	case found.Placeholder:
		return refuse(InvalidInput, "%s", found.Advice()).because("placeholder")
	default:
		return refuse(DataFlowDenied, "%s", found.Advice()).because("credential")
	}
}

func refuseMisuse(err error) error {
	if misuse, ok := errors.AsType[*alias.Misuse](err); ok {
		return refuse(InvalidInput, "%s.", misuse.Message).because(misuse.Reason)
	}
	return err
}

func (g *Gate) scrubber(r *request) *disclosure.Scrubber {
	return g.fleet.Scrubber().Except(r.state.revision.Credentials.Hashes...)
}

// loggedResources returns the request's resources as they may be kept in clear:
// sensitive values as keyed identifiers, and credentials as placeholders.
func (g *Gate) loggedResources(r *request) []string {
	revision := r.state.revision
	ids := make([]string, len(r.input.Resources))
	for i, resource := range r.input.Resources {
		if public, private := revision.Catalog.Public(r.checkpoint, resource.ID, revision.Policy.Withholds); private {
			ids[i] = audit.Private(g.keys, resource.ID, public)
		} else {
			ids[i] = g.fleet.Scrubber().Text(resource.ID)
		}
	}
	return ids
}

// views returns what a result passes through in turn. An old version that still
// serves gets the current one's exposure as well as its own, and a page's answer what its tab declares now.
func (g *Gate) views(r *request, stored bool) ([]disclosure.View, error) {
	exposure, err := r.checkpoint.Exposure()
	views := []disclosure.View{{Exposure: exposure, Tighter: r.decision.Tighter, Echoes: r.aliases, Refiltered: stored}}
	if current := r.state.revision.Catalog.ByID(r.checkpoint.ID()); current != nil && r.checkpoint.Retired && err == nil {
		exposure, err = current.Exposure()
		views = append(views, disclosure.View{Exposure: exposure, Refiltered: true})
	}
	if r.declared != nil && !stored {
		views = append(views, disclosure.View{Exposure: r.declared, Refiltered: true})
	}
	return views, err
}

// filter returns what the caller may see of a result, with its aliases stored.
// An error says why it is withheld, and is fit for the agent.
func (g *Gate) filter(ctx context.Context, r *request, ended ending) ([]byte, error) {
	views, err := g.views(r, ended.stored)
	if err != nil {
		return nil, errors.New("its output setting cannot be used")
	}
	body, kind := ended.result.Body, r.pageKind(kindOf(r.ran, ended.result))
	if ended.prose {
		kind = disclosure.Prose
	}
	owner := alias.Owner{Account: r.agent.Account, Service: r.checkpoint.Service}
	var held []disclosure.Held
	for _, view := range views {
		if !view.Filters() && view.Echoes == nil {
			continue
		}
		view.Record = disclosure.Sole(r.input.Resources)
		view.Mint = func(h disclosure.Held) string { return g.aliases.Name(owner, h) }
		var more []disclosure.Held
		if body, more, err = view.Result(body, kind); err != nil {
			return nil, err
		}
		held = append(held, more...)
	}
	if held != nil {
		if err := g.aliases.Keep(context.WithoutCancel(ctx), owner, held); err != nil {
			_ = g.failure(err)
			return nil, errors.New("its aliases could not be stored")
		}
	}
	if body = g.scrubber(r).Allowing(body, kind, r.checkpoint.CredentialFields("output")).JSON(body); body == nil {
		return nil, errors.New(disclosure.Flooded)
	}
	return body, nil
}

func kindOf(c *catalog.Checkpoint, result target.Result) disclosure.Kind {
	switch {
	case result.Fault:
		return disclosure.Fault
	case c.Kind == catalog.Tool:
		return disclosure.ToolResult
	case result.Failed:
		return disclosure.FailedValue
	case c.Kind == catalog.Operation:
		return disclosure.Value
	}
	return disclosure.Prose
}

// notice returns what the caller may see of a progress notice or log message, or nil.
func (g *Gate) notice(r *request, params []byte) []byte {
	views, err := g.views(r, false)
	if err != nil {
		return nil
	}
	for _, view := range views {
		if params = view.Notice(params); params == nil {
			return nil
		}
	}
	return g.scrubber(r).JSON(params)
}

// withheld explains a reply whose result may not be seen.
func withheld(reply Reply, why error) string {
	ran, because := "The call ran and succeeded", ""
	if reply.Status == command.Failed {
		ran = "The call ran and the service reported a failure"
	}
	if why != nil {
		because = fmt.Sprintf(": %v", why)
	}
	return ran + ", but its result is withheld because it could not be filtered" + because +
		". Do not repeat the call to get it. An operator can change the output setting of " + reply.Checkpoint + "."
}

// loggable hides the error of a call with sensitive input, since a transport's error may quote its URL.
func (g *Gate) loggable(r *request, err error) error {
	for i, id := range g.loggedResources(r) {
		if r.aliases != nil || id != r.input.Resources[i].ID {
			return errors.New("not shown, since the call's input is sensitive")
		}
	}
	return err
}

// listing returns a tool object whose output schema fits all that the caller can be given.
func listing(r *request, c *catalog.Checkpoint) []byte {
	revision := r.state.revision
	if current := revision.Catalog.ByID(c.ID()); revision.Policy.MayTighten(&r.caller, c) || current != nil && c.Retired && current.Output != nil {
		return c.VaryingListing()
	}
	return c.Listing()
}

// Scrub takes the credentials out of a text that is to be shown.
func (g *Gate) Scrub(text string) string { return g.fleet.Scrubber().Text(text) }
