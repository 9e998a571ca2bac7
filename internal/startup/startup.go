// Package startup has systemd or launchd start Postern at login or at boot.
package startup

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Job is what is to be started.
type Job struct {
	Command []string
	Path    string // the PATH in which stdio servers are found
	User    string // start at boot as this user; if empty, at login as the current one
}

// Unit is a job in one system's terms.
type Unit struct {
	File    string
	Content string
	enable  [][]string
	disable [][]string
}

var userName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

// Plan describes job for an operating system, as runtime.GOOS names it.
func Plan(job Job, system string) (*Unit, error) {
	if job.User != "" && !userName.MatchString(job.User) {
		return nil, fmt.Errorf("%q is not a user's name", job.User)
	}
	for _, text := range append([]string{job.Path}, job.Command...) {
		if strings.ContainsFunc(text, payload.Invisible) {
			return nil, fmt.Errorf("%q holds a control character, which a service file cannot", text)
		}
	}
	switch system {
	case "linux":
		return systemd(job)
	case "darwin":
		return launchd(job)
	}
	return nil, fmt.Errorf("on %s, have the system's own scheduler run: %s", system, strings.Join(job.Command, " "))
}

func systemd(job Job) (*Unit, error) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace
	var words []string
	for _, word := range job.Command {
		words = append(words, `"`+strings.ReplaceAll(quote(word), "$", "$$")+`"`)
	}
	dir, scope, target, user := "/etc/systemd/system", "--system", "multi-user.target", "User="+job.User+"\nNoNewPrivileges=yes\n"
	if job.User == "" {
		config, err := os.UserConfigDir()
		if err != nil {
			return nil, err
		}
		dir, scope, target, user = filepath.Join(config, "systemd", "user"), "--user", "default.target", ""
	}
	return &Unit{
		File: filepath.Join(dir, "postern.service"),
		// With KillMode=mixed, children outlive the signal and finish the calls that Postern drains.
		Content: fmt.Sprintf(`[Unit]
Description=Postern, a gateway for AI agents
After=network.target

[Service]
ExecStart=%s
Environment="PATH=%s"
%sRestart=on-failure
RestartSec=2
KillMode=mixed
TimeoutStopSec=45

[Install]
WantedBy=%s
`, strings.Join(words, " "), quote(job.Path), user, target),
		enable:  [][]string{{"systemctl", scope, "daemon-reload"}, {"systemctl", scope, "enable", "postern"}, {"systemctl", scope, "restart", "postern"}},
		disable: [][]string{{"systemctl", scope, "disable", "--now", "postern"}},
	}, nil
}

func launchd(job Job) (*Unit, error) {
	element := func(text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // a Builder takes everything
		return "<string>" + escaped.String() + "</string>"
	}
	words := ""
	for _, word := range job.Command {
		words += "\n    " + element(word)
	}
	dir, user := "/Library/LaunchDaemons", "  <key>UserName</key>"+element(job.User)+"\n"
	if job.User == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		dir, user = filepath.Join(home, "Library", "LaunchAgents"), ""
	}
	file := filepath.Join(dir, "postern.plist")
	return &Unit{
		File: file,
		Content: fmt.Sprintf(`%s<plist version="1.0"><dict>
  <key>Label</key><string>postern</string>
  <key>ProgramArguments</key><array>%s
  </array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>%s</dict>
%s  <key>KeepAlive</key><true/>
  <key>ExitTimeOut</key><integer>45</integer>
</dict></plist>
`, xml.Header, words, element(job.Path), user),
		enable:  [][]string{{"launchctl", "load", "-w", file}},
		disable: [][]string{{"launchctl", "unload", "-w", file}},
	}, nil
}

// Install writes the unit and starts it.
func (u *Unit) Install(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(u.File), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(u.File, []byte(u.Content), 0o644); err != nil {
		return err
	}
	return run(ctx, u.enable)
}

// Uninstall stops the unit and removes its file.
func (u *Unit) Uninstall(ctx context.Context) error {
	if err := run(ctx, u.disable); err != nil {
		return err
	}
	return os.Remove(u.File)
}

func run(ctx context.Context, commands [][]string) error {
	for _, words := range commands {
		if said, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("`%s`: %w: %s", strings.Join(words, " "), err, said)
		}
	}
	return nil
}
