package home

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Scratch opens a throwaway installation in a new temporary folder. Discard closes and removes it.
func Scratch(ctx context.Context, name string) (h *Home, discard func() error, err error) {
	dir, err := os.MkdirTemp("", "postern-"+name+"-")
	if err != nil {
		return nil, nil, err
	}
	h, err = Open(ctx, Options{Config: filepath.Join(dir, "postern.yaml"), Store: filepath.Join(dir, ".postern", "postern.db"), Create: true})
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	return h, func() error { return errors.Join(h.Close(), os.RemoveAll(dir)) }, nil
}
