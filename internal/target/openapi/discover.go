package openapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/postern/postern/internal/target"
	"github.com/postern/postern/internal/target/openapi/document"
	"github.com/postern/postern/internal/target/origin"
)

// Discover reads the document. When serving there is none to read, and the pins stand.
func (t *Target) Discover(ctx context.Context) (target.Offer, error) {
	o := t.options
	if o.Spec == nil {
		return target.Offer{Instance: o.URL.Host, AsPinned: true}, nil
	}
	source := document.Source{
		URL: o.Spec, Load: t.readFile, Base: o.URL, Slashes: o.Slashes,
		Headers: slices.Collect(maps.Keys(o.Headers)), Credentials: slices.Sorted(maps.Keys(o.Credentials)),
	}
	if o.Spec.Scheme != "file" {
		client := t.client
		if _, same := client.Resolve("/", o.Spec.String()); !same { // the service's credentials are for its own origin
			var err error
			if client, err = origin.New(o.Spec, nil); err != nil {
				return target.Offer{}, err
			}
			defer client.Close()
		}
		source.Load = func(u *url.URL) ([]byte, error) { return fetch(ctx, client, u) }
	}
	offer, err := document.Read(source)
	if err != nil {
		return offer, fmt.Errorf("the document in spec cannot be used: %w", err)
	}
	return offer, ctx.Err()
}

func fetch(ctx context.Context, client *origin.Client, u *url.URL) ([]byte, error) {
	at, next := "/", u.String()
	for range 6 {
		var same bool
		if at, same = client.Resolve(at, next); !same {
			return nil, errors.New("it is at another scheme, host or port than spec")
		}
		response, err := client.Do(ctx, &origin.Request{Method: http.MethodGet, Path: at, Repeatable: true})
		if err != nil {
			return nil, err
		}
		text, err := response.ReadAll(document.MaxSize)
		response.Close()
		switch next = response.Header.Get("Location"); {
		case errors.Is(err, target.ErrTooLarge):
			return nil, document.ErrTooLarge
		case response.Status == http.StatusOK:
			return text, err
		case response.Status/100 != 3 || next == "":
			return nil, fmt.Errorf("the server answered HTTP %d", response.Status)
		}
	}
	return nil, errors.New("the server redirects too often")
}

// readFile reads the document, or a file in or below its folder. That is often the configuration's folder, whose
// own files must not find their way into a definition.
func (t *Target) readFile(u *url.URL) ([]byte, error) {
	folder, own := path.Split(t.options.Spec.Path)
	name, inside := strings.CutPrefix(u.Path, folder)
	var file *os.File
	var err error
	switch {
	case u.Scheme != "file" || u.Host != "" || !inside:
		return nil, errors.New("it is outside the document's folder")
	case name == own:
		file, err = os.Open(local(u.Path))
	case strings.Contains("/"+name, "/.") || slices.Contains([]string{"postern.yaml", "postern.lock"}, strings.ToLower(path.Base(name))):
		return nil, errors.New("it is a hidden file, or one of Postern's own")
	default:
		file, err = os.OpenInRoot(local(folder), filepath.FromSlash(name))
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	text, err := io.ReadAll(io.LimitReader(file, document.MaxSize+1))
	if len(text) > document.MaxSize {
		return nil, document.ErrTooLarge
	}
	return text, err
}

// FileURL names a file by its absolute path, for Options.Spec.
func FileURL(name string) *url.URL {
	return &url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(name), "/")}
}

// local undoes FileURL.
func local(path string) string {
	if filepath.VolumeName(path[1:]) != "" {
		path = path[1:]
	}
	return filepath.FromSlash(path)
}
