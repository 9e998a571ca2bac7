package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/postern/postern/e2e/kit"
	"github.com/postern/postern/internal/catalog"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/target"
)

var key = make([]byte, 32)

type running struct {
	*Fleet
	t        testing.TB
	revision *config.Revision
	drift    sync.Map
}

// pinned is the revision that pinning the service shop would give.
func pinned(t testing.TB, shop, more string) *config.Revision {
	t.Helper()
	source := config.Source{Config: []byte(kit.AllowAll + "services: {shop: {mcp: " + shop + "}}\n" + more)}
	file, err := config.Parse(source.Config)
	if err != nil {
		t.Fatal(err)
	}
	offer, err := Discover(t.Context(), "shop", file, Options{Key: key})
	if err != nil {
		t.Fatal(err)
	}
	empty, _ := catalog.New()
	_, pins, err := empty.Plan(catalog.Pinning{Service: "shop", Prefix: "shop_", Published: offer.Checkpoints})
	if err != nil {
		t.Fatal(err)
	}
	source.Lock = pins.Lock()
	revision, err := config.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return revision
}

func run(t testing.TB, shop, more string) *running {
	r := &running{t: t, revision: pinned(t, shop, more)}
	r.Fleet = New(Options{Key: key, Drift: func(ref string, drifted bool) { r.drift.Store(ref, drifted) }})
	t.Cleanup(r.Close)
	r.Sync(r.revision)
	kit.Eventually(t, "the service is up", func() bool { return r.States()[0].Up })
	return r
}

func (r *running) request(name string) *target.Request {
	return &target.Request{Checkpoint: r.revision.Catalog.ByID("shop/" + name), Input: []byte("{}")}
}

func (r *running) admit(name string) (*Instance, error) {
	return r.Admit(context.Background(), r.request(name).Checkpoint, "me")
}

func (r *running) call(name string) error {
	instance, err := r.admit(name)
	if err != nil {
		return err
	}
	defer instance.Release()
	_, err = instance.Call(context.Background(), r.request(name))
	return err
}

func (r *running) want(name string, want error) {
	r.t.Helper()
	if err := r.call(name); !errors.Is(err, want) {
		r.t.Fatalf("%s gave %v, want %v", name, err, want)
	}
}

// silent serves a target with no stream of notices.
func silent(t *testing.T, shop *kit.Target) (*httptest.Server, string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		shop.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server, `{url: "` + server.URL + `"}`
}

var (
	get, put, gone = kit.Read("get", ""), kit.Write("put", ""), kit.Read("gone", "")
	changedPut     = kit.Write("put", `{"password":{"type":"string"}}`)
)

func TestCallAfterANoticeWaitsForTheCheck(t *testing.T) {
	var shop *kit.Target
	change := kit.Read("change", "").With(func(*kit.Call) string { shop.Publish(get, changedPut); return kit.Text("") })
	shop = kit.NewTarget(t, get, put, gone, change)
	r := run(t, shop.Stdio(), "")
	admitted, err := r.admit("put")
	if err != nil {
		t.Fatal(err)
	}
	defer admitted.Release()

	r.want("change", nil)
	r.want("put", ErrDrifted)
	r.want("gone", ErrUnavailable)
	r.want("get", nil)
	if _, err := admitted.Call(t.Context(), r.request("put")); !errors.Is(err, ErrDrifted) || !errors.Is(err, target.ErrNotSent) {
		t.Errorf("a call admitted before the notice gave %v", err)
	}
	shop.WantCalls(2)
	if drifted, _ := r.drift.Load("shop/put@1"); drifted != true || fmt.Sprint(r.States()[0].Drifted) != "[shop/put@1]" {
		t.Errorf("reported %v, state %+v", drifted, r.States())
	}

	shop.Publish(get, put)
	kit.Eventually(t, "the pinned definition is admitted again", func() bool { return r.call("put") == nil })
}

func TestDriftWithoutANoticeIsFound(t *testing.T) {
	shop := kit.NewTarget(t, put)
	_, address := silent(t, shop)
	r := run(t, address, "limits: {drift_check: 1s}")
	shop.Publish(changedPut)
	kit.Eventually(t, "the periodic check", func() bool { return len(r.States()[0].Drifted) == 1 })
	r.want("put", ErrDrifted)
	shop.WantCalls(0)
}

func TestRestartedServerIsCheckedBeforeAnyCall(t *testing.T) {
	t.Run("stateless HTTP", func(t *testing.T) {
		shop := kit.NewTarget(t, get, put)
		server, address := silent(t, shop)
		r := run(t, address, "")
		shop.Publish(get, changedPut)
		server.CloseClientConnections()
		r.want("put", ErrDrifted)
		shop.WantCalls(0)
		server.CloseClientConnections()
		r.want("get", nil)
	})
	t.Run("stdio", func(t *testing.T) {
		shop := kit.NewTarget(t, put, kit.Write("crash", ""))
		r := run(t, shop.Stdio(), "")
		shop.Handle("tools/list", func(*kit.Call) string { return `{"tools":[` + changedPut.JSON + `]}` })
		shop.Handle("tools/call", func(*kit.Call) string { return kit.Hangup })
		if err := r.call("crash"); err == nil || errors.Is(err, target.ErrNotSent) {
			t.Fatalf("a crash gave %v, want an unknown outcome", err)
		}
		kit.Eventually(t, "the new child is checked", func() bool { return errors.Is(r.call("put"), ErrDrifted) })
		shop.WantCalls(1)
	})
}

func TestSyncKeepsWhatIsUnchangedAndDrainsTheRest(t *testing.T) {
	finish := make(chan struct{})
	shop := kit.NewTarget(t, put.With(func(*kit.Call) string { <-finish; return kit.Text("done") }))
	r := run(t, shop.Stdio(), "")
	outcome := make(chan error)
	go func() { outcome <- r.call("put") }()
	kit.Eventually(t, "the call arrives", func() bool { return len(shop.Calls()) == 1 })

	slower := pinned(t, shop.Stdio()+", timeout: 5m", "")
	before := (*r.services.Load())["shop"]
	if r.Sync(slower); (*r.services.Load())["shop"] != before {
		t.Fatal("a new time limit restarted the service")
	}

	other := kit.NewTarget(t, put)
	r.Sync(pinned(t, other.HTTP(), ""))
	r.want("put", nil)
	other.WantCalls(1)
	close(finish)
	if err := <-outcome; err != nil {
		t.Fatalf("the call in flight gave %v", err)
	}
	<-shop.Calls()[0].Context.Done() // the retired child has ended
}

func TestLimits(t *testing.T) {
	t.Parallel()
	shop := kit.NewTarget(t, put.With(func(c *kit.Call) string { <-c.Context.Done(); return kit.Hangup }))
	r := run(t, shop.HTTP()+", timeout: 1s, concurrency: 1", "")
	only, _ := r.admit("put")
	r.want("put", ErrBusy)
	shop.WantCalls(0)
	only.Release()
	r.want("put", context.DeadlineExceeded)
	kit.Eventually(t, "the cancellation", func() bool { return len(shop.Received("notifications/cancelled")) == 1 })
}

func TestCredentialsReachTheScrubber(t *testing.T) {
	home := t.TempDir()
	t.Setenv("ANYTHING", "from-the-environment")
	t.Setenv("KEPT", "the-environment-loses")
	t.Setenv("USER", "a-long-user-name")
	t.Setenv("PROJECT", home)
	s := newSecrets(Options{Key: key, Secret: func(name string) (string, bool) { return "kept-${USER}", name == "KEPT" }})
	out, _, err := s.expand(&config.MCP{
		URL:     "https://me:url%21password@example.test/?api_key=query-value",
		Headers: map[string]string{"Authorization": "Bearer header-value", "X-Region": "ordinary-header"},
		Env:     map[string]string{"DB_PASSWORD": "variable-value", "A": "${ANYTHING} ${KEPT} ${USER} ${PROJECT}", "TOKEN_URL": "https://ordinary.test"},
		Args:    []string{"--token", "flag-value", "--secret=joined-value", "--header", "Authorization: Basic bWU6YmFzaWMtdmFsdWU=", "ordinary-argument"},
	})
	if want := "from-the-environment kept-${USER} a-long-user-name " + home; out.Env["A"] != want || err != nil {
		t.Fatalf("expanded to %q, %v", out.Env["A"], err)
	}
	for _, secret := range strings.Fields("url!password query-value header-value variable-value from-the-environment kept-${USER} flag-value joined-value basic-value") {
		kit.Lacks(t, s.text("it is "+secret), secret)
	}
	for _, plain := range []string{"ordinary-header", "ordinary-argument", "https://ordinary.test", "a-long-user-name", home} {
		kit.Contains(t, s.text(plain), plain)
	}
}

func TestErrorsNameTheCauseAndNoValue(t *testing.T) {
	t.Setenv("SHORT", "s3cr3t")
	t.Setenv("PLAIN", "http://service.invalid/s3cr3t")
	closed := httptest.NewServer(nil)
	closed.Close()
	for mcp, want := range map[string]string{
		`{url: "https://service.invalid/${UNSET_FOR_SURE}"}`: "${UNSET_FOR_SURE} has no value",
		`{url: "` + closed.URL + `/${SHORT}?k=${SHORT}"}`:    "cannot connect",
		`{url: "${PLAIN}"}`:                   "allow_http",
		`{url: "${SHORT}"}`:                   "not a valid",
		`{command: no-such-program-for-sure}`: "install it",
	} {
		file, err := config.Parse([]byte("services: {shop: {mcp: " + mcp + "}}"))
		if err != nil {
			t.Fatal(err)
		}
		_, err = Discover(t.Context(), "shop", file, Options{Key: key})
		kit.Contains(t, fmt.Sprint(err), want)
		kit.Lacks(t, fmt.Sprint(err), "s3cr3t")
	}
}

func BenchmarkAdmit(b *testing.B) {
	r := run(b, kit.NewTarget(b, get).HTTP(), "")
	checkpoint := r.request("get").Checkpoint
	for b.ReportAllocs(); b.Loop(); {
		instance, err := r.Admit(context.Background(), checkpoint, "me")
		if err != nil {
			b.Fatal(err)
		}
		instance.Release()
	}
}
