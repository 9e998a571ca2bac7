// Package desk is the support desk's page and backend.
package desk

import (
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/postern/postern/service"
)

// Files holds the page and its manifest.json.
//
//go:embed desk.html desk.css desk.js manifest.json
var Files embed.FS

var page = template.Must(template.ParseFS(Files, "desk.html"))

// tenants are the desk's own users, each with the tenant that they work for.
var tenants = map[string]string{"me": "north", "lead": "north", "contractor": "south"}

type ticket struct {
	ID       int    `json:"id"`
	Tenant   string `json:"tenant"`
	Owner    string `json:"owner"`
	Subject  string `json:"subject"`
	Body     string `json:"body"`
	Status   string `json:"status"`
	Email    string `json:"email"`
	Card     string `json:"card"`
	Paid     int    `json:"paid"`
	Refunded int    `json:"refunded"`
	Receipts int    `json:"receipts"`
}

type desk struct {
	verifier *service.Verifier
	sessions sync.Map // users, by cookie

	mu      sync.Mutex
	tickets []*ticket
}

// New returns a desk with a few tickets, given Postern's address and the hash that `postern tag` prints.
func New(postern, integrity string) http.Handler {
	d := &desk{verifier: &service.Verifier{Postern: postern, Audience: "desk"}, tickets: []*ticket{
		{1, "north", "me", "Charged twice", "My card shows two payments for one order.", "open", "customer1@mail.example", "4242424242424242", 240, 0, 0},
		{2, "north", "me", "Receipt missing", "Could you send the receipt again?", "open", "customer2@mail.example", "5555555555554444", 35, 0, 0},
		{3, "north", "lead", "Late delivery", "The parcel is a week late.", "waiting", "customer3@mail.example", "4000056655665556", 80, 0, 0},
		{4, "south", "me", "Wrong size", "I ordered a medium.", "open", "customer4@mail.example", "5200828282828210", 60, 0, 0},
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; script-src 'self' "+postern+"; connect-src 'self' ws"+postern[len("http"):]+"; frame-ancestors 'none'")
		_ = page.Execute(w, map[string]any{"User": d.user(r), "Users": tenants, "Postern": postern, "Integrity": integrity}) // only a closed connection fails it
	})
	mux.Handle("GET /{file}", http.FileServerFS(Files))
	mux.HandleFunc("POST /sign-in", d.signIn)
	mux.HandleFunc("GET /api/tickets", d.list)
	mux.HandleFunc("POST /api/{capability}", d.write)
	return http.NewCrossOriginProtection().Handler(mux)
}

// signIn stands where a real application has its own, with a password or more.
func (d *desk) signIn(w http.ResponseWriter, r *http.Request) {
	if user := r.PostFormValue("user"); tenants[user] != "" {
		session := rand.Text()
		d.sessions.Store(session, user)
		http.SetCookie(w, &http.Cookie{Name: "desk", Value: session, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (d *desk) user(r *http.Request) string {
	if cookie, err := r.Cookie("desk"); err == nil {
		if user, ok := d.sessions.Load(cookie.Value); ok {
			return user.(string)
		}
	}
	return ""
}

func (d *desk) list(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	var visible []ticket
	for _, t := range d.tickets {
		if t.Tenant == tenants[d.user(r)] {
			visible = append(visible, *t)
		}
	}
	d.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, visible) // only a closed connection fails it
}
