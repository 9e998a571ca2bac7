package store

// ExecEach runs statements in order, all with the same arguments, until one fails.
func (tx *Tx) ExecEach(statements []string, args ...any) error {
	for _, statement := range statements {
		if _, err := tx.Exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}
