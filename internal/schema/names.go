package schema

// byName holds a value for each declared member. Most objects declare so few that comparing
// their names is quicker than hashing one, and every member of an input is looked up.
type byName[V any] struct {
	names  []string
	values []V
	index  map[string]int // nil while there are few
}

const few = 8

// get returns nil if there is no such member.
func (b *byName[V]) get(name string) *V {
	if b.index != nil {
		if i, ok := b.index[name]; ok {
			return &b.values[i]
		}
		return nil
	}
	for i, other := range b.names {
		if len(other) == len(name) && (name == "" || other[0] == name[0]) && other == name {
			return &b.values[i]
		}
	}
	return nil
}

// put is get, and adds the member if it is new. The pointer is good until the next put.
func (b *byName[V]) put(name string) *V {
	if value := b.get(name); value != nil {
		return value
	}
	b.names, b.values = append(b.names, name), append(b.values, *new(V))
	if len(b.names) > few && b.index == nil {
		b.index = map[string]int{}
	}
	for i := len(b.index); b.index != nil && i < len(b.names); i++ {
		b.index[b.names[i]] = i
	}
	return &b.values[len(b.values)-1]
}
