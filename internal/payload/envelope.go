package payload

// CheckEnvelope is Check for an object that carries other documents, and hands over each of its members in the same
// pass. Nesting is counted from each member's value, and from one level further in for the member named wrapper.
// Members before a fault are visited too. Any other valid value has none.
func CheckEnvelope(raw []byte, wrapper string, visit func(name string, value []byte)) error {
	p := parser{text: view(raw), names: make([]string, 0, 16)}
	if p.peek() != '{' {
		return Check(raw)
	}
	p.at++
	more := p.peek() != '}'
	if !more {
		p.at++
	}
	for seen := make(map[string]bool, 8); more; {
		if p.peek() != '"' {
			return p.fail("missing member name")
		}
		name, err := p.string(true)
		if err != nil {
			return err
		} else if seen[name] {
			return p.fail("duplicate member name")
		} else if p.peek() != ':' {
			return p.fail("missing colon")
		}
		seen[name] = true
		p.at++
		p.peek()
		start, depth := p.at, 0
		if name == wrapper {
			depth = -1
		}
		if _, err = p.value(depth); err != nil {
			return err
		}
		visit(name, raw[start:p.at:p.at])
		if more, err = p.more('}'); err != nil {
			return err
		}
	}
	if p.peek(); p.at < len(p.text) {
		return p.fail("text after the value")
	}
	return nil
}
