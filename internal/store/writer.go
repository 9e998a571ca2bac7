package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxQueue = 4096    // jobs whose callers wait
	maxLater = 1 << 15 // jobs given to Later
	maxBatch = 512     // of each kind, so that the head is never held for long

	laterDelay       = 100 * time.Millisecond
	patienceWhenDown = time.Second
)

var (
	errClosed  = notStored(errors.New("it is closed"))
	errStalled = notStored(errors.New("the database is not answering"))
)

type job struct {
	run     func(*Tx) error
	done    chan struct{} // nil for a job given to Later
	err     error
	tries   int
	dropped bool // it failed after writing, and is left out when the batch is redone
}

var jobs = sync.Pool{New: func() any { return &job{done: make(chan struct{}, 1)} }}

// The writer queues jobs and hands them in batches to its committer.
type writer struct {
	committer
	wake    chan struct{}
	stopped chan struct{}
	noted   chan struct{} // stall has run
	stalled atomic.Bool   // the batch in hand is overdue

	mu      sync.Mutex
	queue   []*job
	later   []*job
	flush   *time.Timer
	armed   bool // flush is running
	due     bool // flush has fired
	closing bool
	awaited int       // how many queued jobs it takes to wake the writer
	crowd   float64   // how many callers have lately been waiting at once
	counted time.Time // when crowd was
	lost    int       // jobs given to Later that will never be stored
}

func startWriter(s *Store) *writer {
	w := &writer{wake: make(chan struct{}, 1), stopped: make(chan struct{}), noted: make(chan struct{})}
	w.store, w.id = s, rand.Uint64()
	w.flush = time.AfterFunc(laterDelay, func() {
		w.mu.Lock()
		w.armed, w.due = false, true
		w.mu.Unlock()
		w.signal()
	})
	go w.loop()
	return w
}

// Attach sets the function that seals audit records into each commit.
func (s *Store) Attach(seal Sealer) { s.writer.seal.Store(&seal) }

// Write runs a job and returns nil once its changes are durable. Jobs of concurrent callers run one after
// another and share a commit. A job that returns an error leaves nothing behind, and Write returns that error.
// Other errors are ErrBusy, ErrNotStored and ErrUnknown.
//
// A job may run more than once, so it must only assign its results, and it must not call Write.
// Once it is queued, ctx cannot abandon it.
func (s *Store) Write(ctx context.Context, run func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return notStored(err)
	}
	j := jobs.Get().(*job)
	defer jobs.Put(j)
	*j = job{run: run, done: j.done}
	if err := s.writer.enqueue(j); err != nil {
		return err
	}
	<-j.done
	j.run = nil
	return j.err
}

func (w *writer) enqueue(j *job) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closing:
		return errClosed
	case w.stalled.Load():
		return errStalled
	case len(w.queue) >= maxQueue:
		return ErrBusy
	}
	if w.queue = append(w.queue, j); len(w.queue) >= w.awaited {
		w.signal()
	}
	return nil
}

// Later runs a job that nobody waits for: in the next batch, within about 100 ms, or at Close. While the store
// is down such jobs are kept, up to a bound, and retried. A crash loses them.
func (s *Store) Later(run func(*Tx) error) {
	w := s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing || len(w.later) >= maxLater {
		w.lost++
		return
	}
	w.later = append(w.later, &job{run: run})
	w.arm()
}

func (w *writer) arm() {
	if !w.armed {
		w.armed = true
		w.flush.Reset(laterDelay)
	}
}

func (w *writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) loop() {
	defer close(w.stopped)
	defer w.disconnect()
	alarm := time.AfterFunc(time.Hour, w.stall)
	defer alarm.Stop()
	linger := time.NewTimer(time.Hour)
	var batch []*job
	limit := patience
	for {
		w.gather(linger)
		var closing bool
		if batch, closing = w.take(batch[:0]); len(batch) == 0 && !w.doubting() {
			if closing {
				return
			}
			<-w.wake
			continue
		}
		alarm.Reset(limit)
		retry, err := w.commit(batch)
		if !alarm.Stop() {
			<-w.noted
		}
		w.finish(batch, retry, err != nil)
		clear(batch)
		if limit = patience; err != nil {
			limit = patienceWhenDown
			if closing {
				w.refuseQueue(errClosed)
				return
			}
			if w.doubting() {
				<-w.wake
			}
		}
	}
}

// take moves the next batch out of the queues. Jobs given to Later go first, so that a record is in the
// log before any that its caller caused afterwards.
func (w *writer) take(batch []*job) (_ []*job, closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 && !w.due && !w.closing {
		return batch, false
	}
	batch, w.later = shift(batch, w.later)
	batch, w.queue = shift(batch, w.queue)
	w.due = len(w.later) > 0
	return batch, w.closing
}

func shift(batch, queue []*job) (_, rest []*job) {
	n := min(len(queue), maxBatch)
	batch = append(batch, queue[:n]...)
	kept := copy(queue, queue[n:])
	clear(queue[kept:])
	return batch, queue[:kept]
}

// finish answers the callers of a batch, and puts back the jobs that nobody waits for.
func (w *writer) finish(batch, retry []*job, failed bool) {
	w.mu.Lock()
	w.stalled.Store(false)
	w.count(batch)
	if len(retry) > 0 {
		w.later = append(retry, w.later...)
	}
	if failed || len(retry) > 0 {
		w.due = false
		w.arm()
	}
	if w.lost > 0 && !failed && !w.closing {
		slog.Error("deferred records were dropped while the store was down", "count", w.lost)
		w.lost = 0
	}
	w.mu.Unlock()
	for _, j := range batch {
		if j.done != nil {
			j.done <- struct{}{}
		}
	}
}

// stall refuses waiting and new callers while a batch is overdue, so that they do not hang with it.
func (w *writer) stall() {
	w.stalled.Store(true)
	w.refuseQueue(errStalled)
	w.noted <- struct{}{}
}

func (w *writer) refuseQueue(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.queue {
		j.err = err
		j.done <- struct{}{}
	}
	w.queue = nil
}

func (w *writer) stop() error {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	w.signal()
	<-w.stopped
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flush.Stop()
	if lost := w.lost + len(w.later) + len(w.doubt.jobs); lost > 0 {
		return fmt.Errorf("%w: %d deferred records may be lost", ErrNotStored, lost)
	}
	return nil
}
