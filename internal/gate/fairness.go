package gate

import (
	"context"
	"sync"
	"time"
)

// queueWait is how long a call waits for a place before it is refused.
const queueWait = 250 * time.Millisecond

// queues bound the calls that each agent has under way on this node.
type queues struct {
	mu     sync.Mutex
	byName map[queueName]*queue
}

type queueName struct {
	account, agent, service string
	size                    int
}

type queue struct {
	places chan struct{}
	users  int // holding a place or waiting; the last one removes the queue
}

// limit bounds an agent's calls to all services together.
func (g *Gate) limit(ctx context.Context, r *request) error {
	if !g.enter(ctx, r, "", r.state.revision.Limits.AgentConcurrency) {
		return refuse(Unavailable, "This agent has too many calls under way. Try again shortly.").because("agent_busy").retry(time.Second)
	}
	return nil
}

// enter takes one of size places for the request's agent, until the request ends.
func (g *Gate) enter(ctx context.Context, r *request, service string, size int) bool {
	name := queueName{r.agent.Account, r.agent.Agent, service, size}
	q, crowded := g.queues.join(name)
	select {
	case q.places <- struct{}{}:
	default:
		if crowded || !q.wait(ctx) {
			g.queues.leave(name, q)
			return false
		}
	}
	r.held = append(r.held, func() {
		<-q.places
		g.queues.leave(name, q)
	})
	return true
}

func (q *queue) wait(ctx context.Context) bool {
	select {
	case q.places <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(queueWait):
	}
	return false
}

// join also reports whether so many are waiting that one more should not.
func (qs *queues) join(name queueName) (q *queue, crowded bool) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q = qs.byName[name]; q == nil {
		q = &queue{places: make(chan struct{}, name.size)}
		qs.byName[name] = q
	}
	q.users++
	return q, q.users > name.size+128
}

func (qs *queues) leave(name queueName, q *queue) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q.users--; q.users == 0 {
		delete(qs.byName, name)
	}
}
