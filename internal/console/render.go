package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"html/template"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/postern/postern/internal/evidence"
	"github.com/postern/postern/internal/passkey"
)

// A view is a page to show: templates/TEMPLATE.html is given Data.
type view struct {
	Template string
	Title    string
	Section  string // the name in the navigation to mark
	Data     any

	waiting *int // the size of the inbox, if the page has counted it already
}

// frame is what layout.html puts around every page.
type frame struct {
	view
	Assets, Origin string
	NoPasskey      bool

	Who        *passkey.Person
	Sections   []section
	Waiting    int
	Paused     []string
	Recoveries []passkey.Recovery
	Openings   []*evidence.Opening // break-glass that still needs someone
	Alerts     int                 // that nobody has acknowledged
}

// parsePages parses a page on first use, so that starting costs nothing.
func parsePages() map[string]func() *template.Template {
	pages := map[string]func() *template.Template{}
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is sound
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.New("layout.html").Funcs(words).ParseFS(files, "templates/layout.html", "templates/parts.html", name))
		})
	}
	return pages
}

// assetVersion is part of each asset's address, so that browsers can keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "assets/*")
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is embedded
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

// render sends a page whole or not at all: half a review must never be approved.
func (c *console) render(v *visit, status int, shown view) error {
	f := frame{view: shown, Assets: root + "assets/" + assetVersion(), Origin: c.people.Origin(), NoPasskey: c.people.NoPasskey, Who: v.who}
	if v.who != nil {
		if err := c.surround(v, &f); err != nil {
			return err
		}
	}
	var page bytes.Buffer
	if err := c.pages[shown.Template]().Execute(&page, f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = page.WriteTo(v.w) // only a closed connection fails it
	return nil
}

func (c *console) surround(v *visit, f *frame) error {
	for _, s := range sections {
		if s.role.heldBy(v.who) {
			f.Sections = append(f.Sections, s)
		}
	}
	if f.waiting == nil {
		inbox, err := c.desk.Inbox(v.Context(), v.who, "", 0)
		if err != nil {
			return err
		}
		f.waiting = &inbox.Total
	}
	state, err := c.home.Authority.State(v.Context())
	if err != nil {
		return err
	}
	f.Waiting, f.Paused = *f.waiting, state.Paused
	f.Recoveries, err = c.people.Recoveries(v.Context())
	return errors.Join(err, c.warn(v, f))
}
