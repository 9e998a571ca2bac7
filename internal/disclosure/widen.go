package disclosure

import (
	"maps"
	"slices"
)

// Widens names what the setting shows and old did not. The empty name is the whole result.
func (f Fields) Widens(old Fields) (names []string) {
	now, _ := Compile(f)
	was, err := Compile(old)
	switch {
	case was == nil || err != nil:
		return nil
	case now == nil:
		return []string{""}
	case now.root == nil:
		return nil // it does not compile, and will be refused
	}
	for name, opened := range map[string]bool{"$text": now.text && !was.text, "$media": now.media && !was.media, "$errors": now.errors && !was.errors} {
		if opened {
			names = append(names, name)
		}
	}
	names = widened(names, now.root, was.root, "")
	slices.Sort(names)
	return slices.Compact(names)
}

func widened(names []string, now, was *node, path string) []string {
	switch {
	case was.mode == all || now.mode <= omit:
		return names
	case now.mode != nested || was.mode != nested:
		if now.mode == nested || was.mode == nested && now.mode >= show || stricter(now.mode, was.mode) != now.mode {
			names = append(names, path)
		}
		return names
	}
	if path != "" {
		path += "."
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(now.fields)), slices.Collect(maps.Keys(was.fields))) {
		names = widened(names, now.child([]byte(name)), was.child([]byte(name)), path+name)
	}
	return widened(names, now.rest, was.rest, path+"*")
}
