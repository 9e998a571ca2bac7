package config

import (
	"slices"

	"github.com/postern/postern/internal/catalog"
)

// Native is a service that publishes its own checkpoints. Where it is called is
// said here alone, never by the service. Values may hold ${NAME}.
type Native struct {
	URL     string            `yaml:"url" short:"true"`
	Headers map[string]string `yaml:"headers" empty:"ok"`
	Retired []string          `yaml:"retired" empty:"ok"` // versions that no longer serve, as refund@1
}

func (n *Native) check(c *checker, at Key) {
	c.headers(n.Headers, at.At("headers"))
	if s := c.file.Services[last(at[:len(at)-1])]; s != nil {
		if key := at[:len(at)-1].At("assertion"); !s.Assertion && c.file.Has(key...) {
			c.fail(key, "a native service always gets an assertion", "Remove this key.")
		}
		s.Assertion = true
		c.targetURL(n.URL, s.AllowHTTP, at.At("url"))
	}
}

// retireNative takes the versions out of service that the operator has retired.
func (c *checker) retireNative() {
	var retired []string
	for name, s := range c.file.Services {
		for i := 0; s.Native != nil && i < len(s.Native.Retired); i++ {
			if cp := c.catalog.ByKey(name, s.Native.Retired[i]); cp != nil && cp.Numbered {
				retired = append(retired, cp.Ref())
			} else {
				c.fail(Key{"services", name, "native", "retired", i}, "this is no pinned version of the service", "Write NAME@VERSION, as in refund@1.")
			}
		}
	}
	if retired != nil {
		c.derive(func(cp *catalog.Checkpoint) { cp.Retired = cp.Retired || slices.Contains(retired, cp.Ref()) })
	}
}
