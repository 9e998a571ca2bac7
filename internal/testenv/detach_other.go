//go:build !unix

package testenv

import "os/exec"

func detach(*exec.Cmd) error { return errNoPostgres }
