package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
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

// Click clicks the first element that a CSS selector finds, once it can be seen.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, chromedp.Click(chromedp.CSS(selector)))
}

// Fill types into a field.
func (b *Browser) Fill(selector, text string) {
	b.t.Helper()
	Run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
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
	text, err := try(b, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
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
	for deadline := time.Now().Add(kit.Patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if done, err := try(b, chromedp.Evaluate[bool]("Boolean("+script+")")); err == nil && done { // it fails between two pages
			return
		}
	}
	b.t.Fatalf("never true: %s; the page says:\n%s\n%s", script, b.Text(), b.Problems())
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
