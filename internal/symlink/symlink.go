// Package symlink finds the file that a path would really open or create.
package symlink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"
)

// maxLinks is above what any operating system follows.
const maxLinks = 64

// Resolve returns an absolute path with every symbolic link followed, and "/"
// between its parts. Unlike filepath.EvalSymlinks it accepts a path that does not
// exist yet, and follows a dangling link: a write through one creates its target.
func Resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", errors.New("the path is not absolute")
	}
	real, rest := root(path)
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next, target, err := step(real, name)
		switch {
		case err != nil:
			return "", err
		case target == "":
			real = next
			continue
		case links == maxLinks:
			return "", errors.New("too many symbolic links")
		case filepath.IsAbs(target):
			real, target = root(target)
		case os.IsPathSeparator(target[0]): // on Windows, the root of the same drive
			real, _ = root(real)
		}
		links++
		rest = filepath.ToSlash(target) + "/" + rest
	}
	return filepath.ToSlash(real), nil
}

func root(path string) (top, rest string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), filepath.ToSlash(path[len(volume):])
}

// step looks up name in dir, which holds no link, and returns its target if it is one.
func step(dir, name string) (path, target string, err error) {
	// Some servers open a name in another Unicode form when the given one is missing.
	for i, form := range [...]string{name, norm.NFC.String(name), norm.NFD.String(name)} {
		if i > 0 && form == name {
			continue
		}
		path = filepath.Join(dir, form)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
			continue
		case err != nil:
			return "", "", err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err = os.Readlink(path)
		case info.Mode()&fs.ModeIrregular != 0: // a Windows junction, if it can be read as a link
			target, _ = os.Readlink(path)
		case filepath.Separator == '\\' && strings.Contains(name, "~"): // a short name such as SECRET~1
			path, err = filepath.EvalSymlinks(path)
		}
		return path, target, err
	}
	return filepath.Join(dir, name), "", nil
}
