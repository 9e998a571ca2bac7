package audit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ReadHeads returns the heads that were saved at a path: a file with one head, a file with the bodies
// of webhooks, one a line, or a folder of the files that the schedule writes.
func ReadHeads(path string) (heads [][]byte, err error) {
	files := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		files = nil
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".head" {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		text := plain(string(content))
		if !strings.HasPrefix(text, "{") {
			heads = append(heads, content)
			continue
		}
		for bodies := jsontext.NewDecoder(strings.NewReader(text)); ; {
			var body struct {
				Data struct {
					Head string `json:"head"`
				} `json:"data"`
			}
			if err := json.UnmarshalDecode(bodies, &body); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			if body.Data.Head != "" {
				heads = append(heads, []byte(body.Data.Head))
			}
		}
	}
	if heads == nil {
		return nil, fmt.Errorf("%s holds no head", path)
	}
	return heads, nil
}
