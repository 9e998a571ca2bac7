package store

import "time"

const (
	maxAwaited  = 32
	maxLinger   = time.Millisecond
	forgetCrowd = 20 * time.Millisecond
)

// gather gives a crowd of callers a moment to fill the next batch, since most of a commit's cost is the same for one
// job as for twenty. It waits for half of them, so that the others can work during the sync. A lone caller does not wait.
func (w *writer) gather(linger *time.Timer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	enough := min(int(w.crowd/2), maxAwaited)
	if enough < 2 || len(w.queue) >= enough || w.closing {
		return
	}
	select {
	case <-w.wake: // whatever it was for, take finds it
	default:
	}
	w.awaited = enough
	w.mu.Unlock()
	linger.Reset(maxLinger)
	select {
	case <-w.wake:
	case <-linger.C:
	}
	w.mu.Lock()
	if w.awaited = 0; len(w.queue) < enough {
		w.crowd *= 0.8 // it has thinned
	}
}

// count notes how many callers wait at once. The caller holds w.mu.
func (w *writer) count(batch []*job) {
	waiting := len(w.queue)
	for _, j := range batch {
		if j.done != nil {
			waiting++
		}
	}
	if time.Since(w.counted) > forgetCrowd {
		w.crowd = 0
	}
	w.crowd, w.counted = max(float64(waiting), w.crowd*0.99), time.Now()
}
