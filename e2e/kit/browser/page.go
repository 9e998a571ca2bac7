package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/testenv"
)

// Origin is where a node's console is.
func Origin(g *kit.Gateway) string { return strings.Replace(g.URL, "127.0.0.1", "localhost", 1) }

// Enrol gives an account its first passkey as its person would, which signs them in.
func (b *Browser) Enrol(g *kit.Gateway, account string) {
	b.t.Helper()
	b.Open(Origin(g) + "/console/enrol")
	b.Fill("[name=code]", strings.TrimSpace(g.Must("account", "enrol", account)))
	b.Submit("main button")
}

// loaded is true once a page is whole. On localhost, the console's script fills it after the browser is done.
const loaded = `document.readyState === "complete" && !document.documentElement.ariaBusy`

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	Run(b, chromedp.Navigate(url))
	b.Until(loaded)
}

// Click clicks the first element that a CSS selector finds.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.ClickOn(`document.querySelector(` + kit.Quote(selector) + `)`)
}

// ClickOn clicks the element that a script gives, once the page has run its scripts and the pointer is over that element.
func (b *Browser) ClickOn(element string) {
	b.t.Helper()
	var at [2]float64
	b.wait("the pointer is over "+element, func() bool {
		var err error
		at, err = try(b, chromedp.Evaluate[[2]float64](`(e => {
			e.scrollIntoViewIfNeeded();
			const box = e.getClientRects()[0];
			return [box.x + box.width / 2, box.y + box.height / 2];
		})(`+element+`)`))
		if err == nil {
			_, err = try(b, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1]))
		}
		return err == nil && b.holds(loaded+` && `+element+`.matches(":is(:hover)")`) // in quirks mode a bare :hover is only for links
	})
	Run(b, chromedp.MouseClickXY(at[0], at[1]))
}

// Fill types into a field.
func (b *Browser) Fill(selector, text string) {
	b.t.Helper()
	b.Until(loaded + ` && (e => (e.focus(), e === document.activeElement))(document.querySelector(` + kit.Quote(selector) + `))`)
	b.Press(text)
}

// Press presses keys.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	Run(b, chromedp.KeyEvent(keys))
}

// Submit is Click, and then waits for the next page. A refusal beside the form fails the test.
func (b *Browser) Submit(selector string) {
	b.t.Helper()
	const refusal = `document.querySelector("form [role=alert]")`
	b.Eval(`(window.left = true, ` + refusal + `?.remove())`)
	b.Click(selector)
	b.Until(`!window.left && ` + loaded + ` || ` + refusal)
	if text := b.Eval(refusal + `?.textContent ?? ""`); text != "" {
		b.t.Fatalf("%s was refused: %s", selector, text)
	}
}

// Text is what the page says.
func (b *Browser) Text() string {
	text, err := try(b, chromedp.Evaluate[string](`location.href + "\n" + document.body?.innerText`))
	if err != nil {
		return err.Error()
	}
	return text
}

// Await waits until the page says text.
func (b *Browser) Await(text string) {
	b.t.Helper()
	b.Until(loaded + ` && document.body.innerText.includes(` + kit.Quote(text) + `)`)
}

// Until waits until a script is truthy, on this page or one that follows it.
func (b *Browser) Until(script string) {
	b.t.Helper()
	b.wait(script, func() bool { return b.holds(script) })
}

func (b *Browser) holds(script string) bool {
	truthy, err := try(b, chromedp.Evaluate[bool]("Boolean("+script+")"))
	return err == nil && truthy // it fails between two pages
}

func (b *Browser) wait(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(kit.Patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s; the page says:\n%s\n%s", what, b.Text(), b.Problems())
		}
	}
}

// Display sets the size of the screen, and the colour scheme to light or dark.
func (b *Browser) Display(width, height int64, scheme string) {
	b.t.Helper()
	Run(b, chromedp.EmulateViewport(width, height))
	Call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// Screenshot writes the whole page to a PNG file.
func (b *Browser) Screenshot(path string) {
	b.t.Helper()
	kit.WriteFile(b.t, path, string(Run(b, chromedp.FullScreenshot(100))))
}

// Accessible fails the test for each finding of axe-core on the page, and if the page scrolls sideways.
func (b *Browser) Accessible() {
	b.t.Helper()
	axe, err := os.ReadFile(filepath.Join(kit.Root(b.t), "web", "node_modules", "axe-core", "axe.min.js"))
	if err != nil {
		testenv.Missing(b.t, "axe-core: run `npm ci --prefix web`")
	}
	if b.Eval(`typeof axe`) == "undefined" {
		Run(b, chromedp.Evaluate[bool](fmt.Sprintf("%s\n;true", axe)))
	}
	findings := b.Eval(`axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations.map(
		v => v.impact + " " + v.id + ": " + v.nodes.map(n => n.target).join(", ")).join("\n"))`)
	if b.Eval(`document.documentElement.scrollWidth > innerWidth`) == "true" {
		findings += "\nit is wider than the screen"
	}
	if findings != "" {
		b.t.Errorf("%s: %s", b.Eval(`location.href + " at " + innerWidth`), findings)
	}
}
