package admin

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Folder returns the folder that a stdio service's argument names, alone or as the value of a flag, or "" if it names
// none. Servers expand "~" themselves, and start relative paths in dir, if that is known.
func Folder(arg, dir string) string {
	if strings.HasPrefix(arg, "-") {
		_, arg, _ = strings.Cut(arg, "=")
	}
	if arg == "" {
		return ""
	}
	if userHome, err := os.UserHomeDir(); err == nil && (arg == "~" || strings.HasPrefix(filepath.ToSlash(arg), "~/")) {
		arg = filepath.Join(userHome, arg[1:])
	}
	if !filepath.IsAbs(arg) {
		arg = filepath.Join(dir, arg)
	}
	if info, err := os.Stat(arg); err != nil || !info.IsDir() || !filepath.IsAbs(arg) {
		return ""
	}
	return filepath.Clean(arg)
}

// mount finds the host's side of a container's --mount or --volume.
var mount = regexp.MustCompile(`(?:^|,)(?:src|source)=([^,]+)|^(?:--volume=)?((?:[A-Za-z]:)?[/\\~][^:]*):/`)

// Exposes returns an error if an argument serves a folder with one of Postern's own files. No rule could keep a server's search
// or move out of a folder that it serves.
func Exposes(ownFiles []string, arg, dir string) error {
	if match := mount.FindStringSubmatch(arg); match != nil {
		arg = match[1] + match[2]
	}
	folder := Folder(arg, dir)
	if folder == "" {
		return nil
	}
	for _, own := range ownFiles {
		if holds(folder, own) || holds(own, folder) {
			return fmt.Errorf("the served folder %s holds Postern's own %s", folder, own)
		}
	}
	return nil
}

// holds asks the file system, which knows of links, mounts and letter case.
func holds(folder, path string) bool {
	outer, err := os.Stat(folder)
	for last := ""; err == nil && path != last; last, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(outer, info) {
			return true
		}
	}
	return false
}

// OwnFilesRemedy goes with the error of Exposes.
const OwnFilesRemedy = "Serve a narrower folder, or keep Postern's files elsewhere with --config and --store."
