package config

// checkWaits keeps a rule from holding a request open for longer than it would
// be without that rule, which would let a layer, or a declared name, widen.
func (c *checker) checkWaits() {
	for i, layer := range c.file.Layers {
		for j, rule := range layer.Rules {
			if rule.Require != nil && rule.Require.Wait > c.file.Limits.ApprovalWait {
				c.fail(Key{"layers", i, "rules", j, "require", "wait"}, "wait is longer than limits.approval_wait, and a layer can only narrow",
					"Shorten it, or raise limits.approval_wait.")
			}
		}
	}
}
