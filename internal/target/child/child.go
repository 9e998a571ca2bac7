// Package child runs the process of a stdio service so that neither it nor anything it starts outlives Postern.
package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/mcpwire"
)

// grace is how long a process gets to leave by itself, first after its input ends and again after it is told to.
const grace = time.Second

// inherited is all that a child gets of Postern's environment: what programs need to find their files and speak.
var inherited = strings.Fields(`HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT
	TEMP TMP USERNAME USERPROFILE`)

// Spec says what to run.
type Spec struct {
	Command string // a path, or a name to find in the child's PATH
	Args    []string
	Env     map[string]string
	Dir     string
	Stderr  func(line string)
	Vet     func(path string) error // may refuse the program that was found, before it starts; may be nil
}

// Process is a running child. Stdout ends soon after it does.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.ReadCloser
	// Reading is closed once the child has taken what was first written to it. Until then it is still starting, which
	// takes long if it must be downloaded.
	Reading chan struct{}

	exited chan struct{} // the child itself
	gone   chan struct{} // all that it started too, and its standard error has been read
	status string
	group  *group
}

// Start runs the child in a group of its own.
func Start(spec Spec) (*Process, error) {
	path, err := find(spec)
	if err == nil && spec.Vet != nil {
		err = spec.Vet(path)
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, spec.Args...)
	cmd.Dir, cmd.Env = spec.Dir, []string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range spec.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// The pipes of os/exec are closed by Wait, which would lose a reply written just before an exit.
	var ours, theirs [3]*os.File
	defer closeAll(theirs[1:])
	theirs[0], ours[0], err = os.Pipe()
	for i := 1; i < 3 && err == nil; i++ {
		ours[i], theirs[i], err = os.Pipe()
	}
	stdin := &input{ours[0], make(chan struct{}, 1)}
	p := &Process{Stdin: stdin, Stdout: ours[1], Reading: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{})}
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
		p.group, err = startInGroup(cmd)
	}
	if err != nil {
		closeAll(append(ours[:], theirs[0]))
		return nil, fmt.Errorf("cannot start %s: %w", spec.Command, err)
	}
	go p.awaitReading(stdin.written, theirs[0])
	var reading sync.WaitGroup
	reading.Go(func() { relay(ours[2], spec.Stderr) })
	go func() {
		_ = cmd.Wait() // the status says it all
		p.status = cmd.ProcessState.String()
		close(p.exited)
		p.group.end()
		// A process that left the group could hold the pipes open for ever.
		time.AfterFunc(5*grace, func() { closeAll(ours[:]) })
		reading.Wait()
		close(p.gone)
	}()
	return p, nil
}

// input tells when it has been written to.
type input struct {
	io.WriteCloser
	written chan struct{}
}

func (in *input) Write(p []byte) (int, error) {
	n, err := in.WriteCloser.Write(p)
	select {
	case in.written <- struct{}{}:
	default:
	}
	return n, err
}

// awaitReading watches the child's end of its input, and then lets go of it, so that a write to a child that has
// ended fails.
func (p *Process) awaitReading(written <-chan struct{}, theirs *os.File) {
	defer closeAll([]*os.File{theirs})
	select {
	case <-written:
	case <-p.exited:
	}
	for unread(theirs) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-p.exited:
			return
		}
	}
	close(p.Reading)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close() // nothing is buffered; nil and closed files are harmless
	}
}

func find(spec Spec) (string, error) {
	if search, ok := spec.Env["PATH"]; ok && filepath.Base(spec.Command) == spec.Command {
		for _, dir := range filepath.SplitList(search) {
			if path, err := exec.LookPath(filepath.Join(dir, spec.Command)); err == nil && filepath.IsAbs(dir) {
				return path, nil
			}
		}
	}
	path, err := exec.LookPath(spec.Command)
	if err != nil {
		return "", fmt.Errorf("cannot start %s: %w; install it, or give its full path as the command", spec.Command, errors.Unwrap(err))
	}
	return path, nil
}

func relay(stderr io.Reader, each func(string)) {
	for lines := mcpwire.NewLineReader(stderr, 64<<10); ; {
		line, err := lines.Next()
		if _, long := errors.AsType[*mcpwire.TooLargeError](err); long {
			each("(a line of more than 64 KiB)") // a part of it could hold a part of a credential
		} else if err != nil {
			return
		} else if len(line) > 0 {
			each(string(line))
		}
	}
}

// Stop ends the child and all that it started, politely at first, and returns its exit status.
// It can be called more than once.
func (p *Process) Stop() string {
	_ = p.Stdin.Close() // a second close is harmless
	for _, force := range []func(){p.group.interrupt, p.group.kill} {
		select {
		case <-p.exited:
		case <-time.After(grace):
			force()
		}
	}
	<-p.gone
	return p.status
}
