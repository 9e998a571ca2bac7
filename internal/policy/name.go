package policy

import "regexp"

// SimpleName is the form of the name of an agent, a device, a service or a task.
var SimpleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
