package target

import "context"

// Client is the caller's side of a call, for a service that talks back. Like
// Request.Progress, its functions are called on the goroutine that is in Call.
type Client struct {
	Caller       string // tells callers apart, on a connection that they share
	Capabilities []byte // what the service may ask of this caller, as MCP declares it; nil for nothing
	// Ask takes an object of requests, each {"method", "params"}, and waits for the object of their results. Its error
	// is fit for both the service and the caller. If it is nil, nothing can be asked.
	Ask func(requests []byte) (results []byte, err error)
	// Log gets the params of each log message. It is nil if nobody wants them.
	Log      func(params []byte)
	LogLevel string
}

// Watch turns a request for a resource into a subscription, which outlasts Call.
type Watch struct {
	Until         context.Context
	Updated, Lost func() // must not block; after Lost, only a new subscription gets updates
}

// Listing is the resources that a service lists now. It never changes.
type Listing struct {
	URIs      []string          // in the service's order
	Entries   map[string][]byte // by URI
	ComeAndGo bool              // the service says that the list changes
}
