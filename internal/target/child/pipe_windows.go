package child

import "os"

// unread is not known on Windows, where a child counts as reading from the start.
func unread(*os.File) bool { return false }
