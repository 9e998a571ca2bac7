package disclosure

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var testKey = []byte("a key for tests")

func quote(s string) string { b, _ := json.Marshal(s); return string(b) }

func TestConfiguredValueInEverySpelling(t *testing.T) {
	const secret = `s3/cr"et<é> VALUE+9`
	s := NewScrubber(testKey, []string{secret, "true"})
	var unicode string
	for _, r := range secret {
		unicode += fmt.Sprintf(`\u%04X`, r)
	}
	for name, raw := range map[string]string{
		"plain":      quote("x " + secret + " y"),
		"unicode":    `"x ` + unicode + ` y"`,
		"name":       `{` + quote(secret) + `:true}`,
		"nested":     quote(`{"a":` + quote(`{"b":`+quote(secret)+`}`) + `}`),
		"query":      quote("https://a.example/?t=" + url.QueryEscape(secret) + "&u=1"),
		"path":       quote("line\n/" + url.PathEscape(secret)),
		"base64":     quote(base64.StdEncoding.EncodeToString([]byte(secret))),
		"basic":      quote("Basic " + base64.StdEncoding.EncodeToString([]byte("user:"+secret))),
		"base64 url": quote(base64.URLEncoding.EncodeToString([]byte("use:" + secret + "!"))),
	} {
		got := s.JSON([]byte(raw))
		if !json.Valid(got) || !strings.Contains(string(got), placeholderPrefix) || strings.Contains(string(got), "VALUE") {
			t.Errorf("%s: %s became %s", name, raw, got)
		}
	}
	clean := []byte(`{"a": true, "b": "true\n100%"}`)
	if got := s.JSON(clean); &got[0] != &clean[0] {
		t.Errorf("clean JSON became %s", got)
	}
}

// random returns n characters of the alphabet. Credentials in these tests are
// put together at run time, so that no scanner takes this file for a leak.
func random(r *rand.Rand, alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(out)
}

const (
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	base62 = upper + "abcdefghijklmnopqrstuvwxyz0123456789"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func samples(r *rand.Rand) map[string]string {
	return map[string]string{
		"github-pat":               "ghp_" + random(r, base62, 36),
		"github-fine-grained-pat":  "github_pat_" + random(r, base62, 22) + "_" + random(r, base62, 59),
		"gitlab-pat":               "glpat-" + random(r, base62+"-_", 19) + "a",
		"aws-access-token":         "AKIA" + random(r, upper+"234567", 16),
		"gcp-api-key":              "AIza" + random(r, base62+"-_", 35),
		"anthropic-api-key":        "sk-ant-api03-" + random(r, base62+"-_", 93) + "AA",
		"openai-api-key":           "sk-proj-" + random(r, base62, 74) + "T3Blbk" + "FJ" + random(r, base62, 74),
		"stripe-access-token":      "sk_live_" + random(r, base62, 24),
		"slack-bot-token":          "xoxb-" + random(r, "0123456789", 12) + "-" + random(r, "0123456789", 12) + "-" + random(r, base62, 24),
		"npm-access-token":         "npm_" + random(r, base62, 36),
		"sendgrid-api-token":       "SG." + random(r, base62, 22) + "." + random(r, base62, 43),
		"huggingface-access-token": "hf_" + random(r, base62[:52], 34),
	}
}

func TestWellKnownFormats(t *testing.T) {
	s, r := NewScrubber(testKey, nil), seeded()
	for range 200 {
		for kind, value := range samples(r) {
			for _, around := range []string{"%s", "KEY=%s\n", "use (%s), then", "one\n%s", "https://a.example/?k=%s&x=1", "-%s", `{"k":"a\n%s"}`} {
				got := string(s.JSON([]byte(quote(fmt.Sprintf(around, value)))))
				if want := quote(fmt.Sprintf(around, s.placeholder(kind, []byte(value)))); decode(got) != decode(want) {
					t.Fatalf("%s in %q became %s", value, around, got)
				}
			}
		}
	}
}

func decode(quoted string) (s string) { _ = json.Unmarshal([]byte(quoted), &s); return s }

func TestWebTokens(t *testing.T) {
	s, part := NewScrubber(testKey, nil), base64.RawURLEncoding.EncodeToString
	jwt := func(claims string) string {
		return part([]byte(`{"alg":"HS256"}`)) + "." + part([]byte(claims)) + "." + random(seeded(), base62+"-_", 43)
	}
	value := jwt(`{"sub":"someone","exp":4102444800}`)
	for _, around := range []string{"%s", "Bearer %s.", "KEY=%s\n", "https://a.example/t/%s/next", "a.eyJ.eyJ.%s"} {
		if got, want := s.Text(fmt.Sprintf(around, value)), fmt.Sprintf(around, s.placeholder("jwt", []byte(value))); got != want {
			t.Errorf("%q became %s", around, got)
		}
	}
	for _, data := range []string{jwt(`{"offset":50,"query":"kettles and cups"}`), jwt(`{"sub":"1234567890","name":"John Doe"}`), jwt(`{"sub":"cut short`), value[:len(value)-1]} {
		if got := s.Text(data); got != data {
			t.Errorf("%s became %s", data, got)
		}
	}
}

func TestEveryRuleCompiles(t *testing.T) {
	ids := map[string]bool{}
	for _, formats := range wellKnown().formats {
		for _, f := range formats {
			ids[f.id] = f.pattern() != nil && (f.examples == nil || f.examples() != nil)
		}
	}
	if len(ids) < 150 {
		t.Errorf("only %d rules were taken; has the rule file changed its form?", len(ids))
	}
}

func privateKey(t testing.TB) string {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(random(seeded(), base62, 32))))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
}

func TestPrivateKeys(t *testing.T) {
	s, key := NewScrubber(testKey, nil), privateKey(t)
	lines := strings.Split(key, "\n")
	for name, text := range map[string]string{
		"file":      "before\n" + key + "\nafter",
		"CRLF":      "before " + strings.Join(lines, "\r\n") + " after",
		"cut short": "before\n" + lines[0] + "\n" + lines[1] + "\nafter",
		"diff":      "before\n-" + strings.Join(lines, "\n-") + "\nafter",
		"code":      `before "` + strings.Join(lines, `\n" +`+"\n\"") + `" after`,
		"JSON":      `{"before":1,"private_key":` + quote(key) + `,"after":2}`,
	} {
		got := decode(string(s.JSON([]byte(quote(text)))))
		if strings.Contains(got, lines[1][24:]) || !strings.Contains(got, "before") || !strings.Contains(got, "after") || json.Valid([]byte(text)) != json.Valid([]byte(got)) {
			t.Errorf("%s became %s", name, got)
		}
	}
	if got := s.Except(sha256.Sum256([]byte(key))).JSON([]byte(quote(key))); string(got) != quote(key) {
		t.Errorf("an exempt key became %s", got)
	}
}

func TestOrdinaryDataPasses(t *testing.T) {
	s, r := NewScrubber(testKey, []string{"postgres", "8080"}), seeded()
	noise := make([]byte, 4<<20)
	for i := range noise {
		noise[i] = byte(r.Uint32())
	}
	inside := random(r, base62, 99) + "/" + samples(r)["aws-access-token"] + "+" + random(r, base62, 99)
	for _, raw := range []string{
		quote("AKIAIOSFODNN7" + "EXAMPLE and sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc and ghp_" + strings.Repeat("x", 36)),
		quote("lip_sync_animation_controller_v2 sk_test_myPlaceholderValue prf_some_long_name_in_source_code postgres:8080"),
		quote("commit " + random(r, "0123456789abcdef", 40) + " id 550e8400-e29b-41d4-a716-446655440000"),
		quote("It begins with -----BEGIN PRIVATE KEY----- and ends with -----END PRIVATE KEY-----."),
		quote(inside),
		quote("https://files.example/a.png?X-Amz-Credential=" + samples(r)["aws-access-token"] + "%2F20270104%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Expires=60"),
		quote("https://files.example/a.png?Expires=60&AWSAccessKeyId=" + samples(r)["aws-access-token"]),
		`{"type":"image","data":` + quote(base64.StdEncoding.EncodeToString(noise)) + `}`,
		quote(base64.URLEncoding.EncodeToString(noise)),
		`{"blob":` + quote(base64.StdEncoding.EncodeToString([]byte(`{"k":"`+random(r, base62, 90)+`"}`))) + `}`,
	} {
		if got := s.JSON([]byte(raw)); string(got) != raw || s.Inspect([]byte(raw), nil) != nil {
			t.Errorf("%.200s became %.200s", raw, got)
		}
	}
}

// The Go distribution's own source is full of long names, hashes and encoded data.
func TestSourceCodePasses(t *testing.T) {
	s := NewScrubber(testKey, nil)
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", "*", "*.go"))
	if len(files) == 0 {
		t.Skip("the Go distribution came without its source")
	}
	for _, file := range files {
		if text, _ := os.ReadFile(file); s.Text(string(text)) != string(text) && !strings.Contains(string(text), "PRIVATE KEY") {
			t.Errorf("%s was changed", file)
		}
	}
}

func TestAFloodOfPrefixesDoesNotPass(t *testing.T) {
	s := NewScrubber(testKey, nil)
	secret := "ghp_" + random(seeded(), "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 36)
	flood := strings.Repeat("xoxe-.", 20_000) + " " + secret
	if got := s.JSON([]byte(quote(flood))); got != nil {
		t.Errorf("JSON gave %d bytes", len(got))
	}
	if got := s.Text(flood); !strings.HasPrefix(got, placeholderPrefix+unchecked) || len(got) > 64 {
		t.Errorf("Text gave %.80q", got)
	}
	input := []byte(`{"a":` + quote(flood) + `,"b":"fine"}`)
	if found := s.Inspect(input, nil); found == nil || found.Kind != unchecked || found.Field != "a" {
		t.Errorf("Inspect found %+v", found)
	}
	if found := s.Inspect(input, []string{"a"}); found != nil {
		t.Errorf("in an exempt field, Inspect found %+v", found)
	}
}

func TestAListOfCredentialsIsWellWithinItsBudget(t *testing.T) {
	var list []string
	for r := seeded(); len(list) < 2000; {
		for _, credential := range samples(r) {
			list = append(list, quote(credential))
		}
	}
	raw := []byte(quote("[" + strings.Join(list, ",") + "]"))
	scan := scan{NewScrubber(testKey, nil), budgetFor(len(raw))}
	holds(raw, scan.find)
	found := strings.Count(string(rewrite(raw, scan.edit)), placeholderPrefix)
	used := int(budgetFor(len(raw)) - scan.work)
	if found < len(list) || used > budgetPerByte*len(raw)/3 {
		t.Errorf("%d of %d were found, for %d of work on %d bytes", found, len(list), used, len(raw))
	}
}

func TestConfiguredValueInABlobLeavesBase64(t *testing.T) {
	s := NewScrubber(testKey, []string{"shop-token-123"})
	var got struct{ Blob []byte }
	raw := `{"blob":` + quote(base64.StdEncoding.EncodeToString([]byte("A=shop-token-123\n"))) + `}`
	if err := json.Unmarshal(s.JSON([]byte(raw)), &got); err != nil || !strings.HasPrefix(string(got.Blob), "A="+placeholderPrefix) {
		t.Errorf("got %q, %v", got.Blob, err)
	}
}

func TestInspect(t *testing.T) {
	s, value := NewScrubber(testKey, []string{"shop-token-123"}), samples(seeded())["github-pat"]
	placeholder := s.Text(value)
	foreign := NewScrubber([]byte("another key"), nil).Text(value)
	for _, c := range []struct {
		input  string
		exempt []string
		want   *Finding
	}{
		{`{"a":{"b":["x ` + value + `"]}}`, nil, &Finding{"a.b", "github-pat", false}},
		{`{"a":{"b":["x ` + value + `"]}}`, []string{"a"}, nil},
		{`{"a":"` + value + `","ab":"` + value + `"}`, []string{"a"}, &Finding{"ab", "github-pat", false}},
		{`{"` + value + `":1}`, nil, &Finding{"", "github-pat", false}},
		{`{"a":"shop-token-123"}`, nil, &Finding{"a", "configured", false}},
		{`{"a":"K=` + placeholder + `\n"}`, []string{"a"}, &Finding{"a", "github-pat", true}},
		{`{"a":"` + foreign + `"}`, nil, nil},
	} {
		if got := s.Inspect([]byte(c.input), c.exempt); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.input, got, c.want)
		}
	}
	if got := s.Except(sha256.Sum256([]byte(value))).Inspect([]byte(`{"a":"`+value+`"}`), nil); got != nil {
		t.Errorf("an exempt value was found: %+v", got)
	}
}

func TestExemptResultField(t *testing.T) {
	s, values := NewScrubber(testKey, nil), samples(seeded())
	data := `{"token":"` + values["github-pat"] + `","note":"` + values["npm-access-token"] + `"}`
	result := []byte(`{"content":[{"type":"text","text":` + quote(data) + `}],"structuredContent":` + data + `}`)
	got := string(s.Allowing(result, ToolResult, []string{"token"}).JSON(result))
	if strings.Count(got, values["github-pat"]) != 2 || strings.Contains(got, values["npm-access-token"]) {
		t.Errorf("got %s", got)
	}
}

func FuzzScrub(f *testing.F) {
	const secret = `s3/cr"et VALUE`
	s, value := NewScrubber(testKey, []string{secret}), samples(seeded())["github-pat"]
	f.Add("a\\", `%2\u00`)
	f.Add(`{"a":"`, `"}`)
	f.Add(privateKey(f), "-----BEGIN PRIVATE KEY------")
	f.Fuzz(func(t *testing.T, before, after string) {
		raw := []byte(`{"a":` + quote(before+secret+after) + `,"b":` + quote(before+" "+value+" "+after) + `}`)
		var got struct{ A, B string }
		if err := json.Unmarshal(s.JSON(raw), &got); err != nil || strings.Contains(got.A, secret) || strings.Contains(got.B, value) {
			t.Fatalf("%s became %+v, %v", raw, got, err)
		}
		if s.Inspect(raw, nil) == nil {
			t.Fatalf("%s passed", raw)
		}
	})
}
