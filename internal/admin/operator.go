// Package admin holds the operator's acts on the configuration: check, pin, apply and roll back; and enrolment.
package admin

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/postern/postern/internal/payload"
)

// Operator is the person who acts.
type Operator struct {
	Name string // for the audit log
	As   string // the account as which services are asked, if any
	Out  io.Writer
	// Confirm returns nil to go ahead. If it is nil itself, the operator has agreed in advance.
	Confirm func(question string) error
}

// Say prints a line. Much of what is shown comes from services and files, so nothing in the arguments can move the
// cursor, pass for a line of Postern's or hide.
func (o Operator) Say(format string, args ...any) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case int, int64:
		case error: // it may end in what a child printed, which is set in
			lines := strings.Split(arg.Error(), "\n")
			for n, line := range lines {
				lines[n] = payload.Visible(line)
			}
			args[i] = strings.Join(lines, "\n      ")
		default:
			args[i] = payload.Visible(fmt.Sprint(arg))
		}
	}
	_, _ = fmt.Fprintf(o.Out, format+"\n", args...)
}

func (o Operator) confirm(question string) error {
	if o.Confirm == nil {
		return nil
	}
	return o.Confirm(question)
}

// Count is "1 service" or "2 services".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// ErrDeclined is what Confirm returns for "no".
var ErrDeclined = errors.New("declined; nothing was changed")

// Agrees is for an offer, which may be declined without ending anything.
func (o Operator) Agrees(question string) (bool, error) {
	err := o.confirm(question)
	if errors.Is(err, ErrDeclined) {
		return false, nil
	}
	return err == nil, err
}
