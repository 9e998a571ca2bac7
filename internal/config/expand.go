package config

// Expand replaces each ${NAME} in text with what value gives for NAME. What it puts in is not expanded again.
func Expand(text string, value func(name string) string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string { return value(match[len("${") : len(match)-len("}")]) })
}

// FindCredentials returns what looks like a credential in a value, given the header, variable or flag that names it.
func FindCredentials(name, value string) (found []string) {
	maskCredentials(name, value, func(secret string) string {
		found = append(found, secret)
		return ""
	})
	return found
}
