package main

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/home"
	"github.com/postern/postern/internal/identity"
	"github.com/postern/postern/internal/policy"
)

// names lists what a flag or an argument can be. A failure has no place to be shown, and offers nothing.
type names func(context.Context) []string

// complete has the shell offer this installation's names, for flags by their name and for arguments by their word in the usage line.
func (a *app) complete(root *cobra.Command) {
	accounts := a.fromFiles(func(r *config.Revision) []string { return slices.Collect(maps.Keys(r.Accounts)) })
	services := a.fromFiles(func(r *config.Revision) []string { return slices.Collect(maps.Keys(r.Services)) })
	tasks := a.fromFiles(func(r *config.Revision) []string { return slices.Collect(maps.Keys(r.Tasks)) })
	checkpoints := a.fromFiles(func(r *config.Revision) (ids []string) {
		for _, c := range r.Catalog.All() {
			ids = append(ids, c.ID())
		}
		return ids
	})
	agents := a.fromStore(func(ctx context.Context, h *home.Home) (all []string) {
		delegations, _ := h.Identity.List(ctx, identity.Selection{})
		for _, d := range delegations {
			all = append(all, d.Agent)
		}
		return all
	})
	revisions := a.fromStore(func(ctx context.Context, h *home.Home) (all []string) {
		history, _ := h.Authority.History(ctx)
		for _, r := range history {
			all = append(all, strconv.FormatInt(r.Number, 10))
		}
		return all
	})
	offerBelow(root, map[string]names{
		"account": accounts, "as": accounts, "ACCOUNT": accounts, "agent": agents, "task": tasks, "move": tasks,
		"checkpoint": checkpoints, "checkpoints": checkpoints, "CHECKPOINT": checkpoints, "SERVICE": services, "PATTERN": services,
		"NUMBER": revisions, "FROM": revisions, "TO": revisions,
		"via":   func(context.Context) []string { return slices.Clone(policy.Surfaces) },
		"label": func(context.Context) []string { return slices.Clone(policy.Labels) },
	})
}

var (
	usageFlag     = regexp.MustCompile(`--\S+ [A-Z]+`)
	usageArgument = regexp.MustCompile(`[A-Z]+`)
	// Shells expand what they are offered, and services and clients choose some of these names.
	plainName = regexp.MustCompile(`^\w[\w./@:+-]*$`)
)

func offerBelow(cmd *cobra.Command, known map[string]names) {
	for _, below := range cmd.Commands() {
		offerBelow(below, known)
	}
	for name, list := range known {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, list.offer) // fails only for a flag that does not exist
		}
	}
	arguments := usageArgument.FindAllString(usageFlag.ReplaceAllString(cmd.Use, ""), -1)
	if slices.Contains(arguments, "FILE") { // the shell offers files by itself
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if at := len(given); at < len(arguments) && known[arguments[at]] != nil {
			return known[arguments[at]].offer(cmd, given, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (list names) offer(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	found := slices.DeleteFunc(list(ctx), func(name string) bool { return !strings.HasPrefix(name, typed) || !plainName.MatchString(name) })
	slices.Sort(found)
	return slices.Compact(found), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) fromFiles(list func(*config.Revision) []string) names {
	return func(context.Context) []string {
		paths, err := a.paths()
		if err != nil {
			return nil
		}
		source, _ := paths.Source() // what cannot be read does not compile
		revision, err := config.Compile(source)
		if err != nil {
			return nil
		}
		return list(revision)
	}
}

func (a *app) fromStore(list func(context.Context, *home.Home) []string) names {
	return func(ctx context.Context) []string {
		h, err := a.open(ctx)
		if err != nil {
			return nil
		}
		return list(ctx, h)
	}
}
