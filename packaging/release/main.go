// Release builds Postern's archives into a folder, with a bill of materials for
// each and their checksums. The same commit and Go version give the same bytes.
//
//	go run ./packaging/release [-to dist] [SYSTEM/ARCHITECTURE...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// stamp dates every file in an archive, since the time of the build must not.
var stamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

func main() {
	log.SetFlags(0)
	to := flag.String("to", "dist", "the folder to write to")
	flag.Parse()
	if flag.NArg() > 0 {
		platforms = flag.Args()
	}
	if err := release(*to); err != nil {
		log.Fatal(err)
	}
}

func release(to string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		log.Println("building", platform)
		system, architecture, _ := strings.Cut(platform, "/")
		made, err := build(system, architecture)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		for _, f := range made {
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(f.content), f.name)
			if err := os.WriteFile(filepath.Join(to, f.name), f.content, f.mode); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(to, "SHA256SUMS"), sums, 0o644)
}

// build returns one platform's archive and bill of materials.
func build(system, architecture string) ([]file, error) {
	dir, err := os.MkdirTemp("", "postern-release")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program, ending, pack := "postern", ".tar.gz", tarball
	if system == "windows" {
		program, ending, pack = "postern.exe", ".zip", zipped
	}
	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -buildid=", "-o", filepath.Join(dir, program), "./cmd/postern")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture), os.Stderr
	if err := compile.Run(); err != nil {
		return nil, err
	}
	var files []file
	for _, f := range []file{{name: filepath.Join(dir, program), mode: 0o755}, {name: "LICENSE", mode: 0o644}, {name: "README.md", mode: 0o644}} {
		if f.content, err = os.ReadFile(f.name); err != nil {
			return nil, err
		}
		files = append(files, file{filepath.Base(f.name), f.mode, f.content})
	}
	bill, err := materials(files[0].content)
	if err != nil {
		return nil, err
	}
	archive, err := pack(files)
	name := "postern-" + system + "-" + architecture
	return []file{{name + ending, 0o644, archive}, {name + ".cdx.json", 0o644, bill}}, err
}

// materials lists, in CycloneDX, the modules that the linker put into a program.
func materials(program []byte) ([]byte, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	component := func(kind, path, version string) map[string]string {
		return map[string]string{"type": kind, "name": path, "version": version, "purl": "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")}
	}
	components := []map[string]string{component("library", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	for _, module := range info.Deps {
		components = append(components, component("library", module.Path, module.Version))
	}
	return json.Marshal(map[string]any{
		"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "components": components,
		"metadata": map[string]any{"component": component("application", info.Main.Path, strings.Trim(info.Main.Version, "()"))},
	}, json.Deterministic(true), jsontext.WithIndent("  "))
}

func tarball(files []file) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: stamp}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return out.Bytes(), err
}

func zipped(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: stamp})
		if err == nil {
			_, err = w.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
