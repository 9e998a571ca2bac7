package store

import "encoding/binary"

// The head is the row that every commit locks and rewrites.
type head struct {
	epoch   int64
	commits commits
	tree    []byte
}

// commits lists the last commit of each recent writer, newest first, as pairs of writer and commit number.
// It lets a writer learn what became of a commit although others have followed it, at no cost in pages.
type commits []byte

const (
	commitSize  = 16
	commitsKept = 16
)

func (c commits) len() int { return len(c) / commitSize }

func (c commits) at(i int) (writer, number uint64) {
	return binary.BigEndian.Uint64(c[i*commitSize:]), binary.BigEndian.Uint64(c[i*commitSize+8:])
}

// last returns the number of the newest commit.
func (c commits) last() (number uint64) {
	if c.len() > 0 {
		_, number = c.at(0)
	}
	return number
}

// with returns the list after one more commit by writer.
func (c commits) with(writer uint64) commits {
	next := make(commits, 0, len(c)+commitSize)
	next = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(next, writer), c.last()+1)
	for i := range c.len() {
		if w, _ := c.at(i); w != writer && next.len() < commitsKept {
			next = append(next, c[i*commitSize:][:commitSize]...)
		}
	}
	return next
}

// lacks reports whether c provably does not go on from the newest commit of earlier.
func (c commits) lacks(earlier commits) bool {
	if earlier.len() == 0 {
		return false
	}
	writer, number := earlier.at(0)
	for i := range c.len() {
		if w, n := c.at(i); w == writer || n <= number {
			return w != writer || n < number
		}
	}
	return c.len() < commitsKept
}

// outcome tells what became of writer's latest attempt: nil, ErrNotStored, or ErrUnknown if so many
// others have committed since that it could have dropped off the list.
func (c commits) outcome(writer, number uint64) error {
	for i := range c.len() {
		switch w, n := c.at(i); {
		case w == writer && n == number:
			return nil
		case w == writer || n <= number:
			return ErrNotStored
		}
	}
	if c.len() < commitsKept {
		return ErrNotStored
	}
	return ErrUnknown
}
