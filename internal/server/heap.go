package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// heapFloor is how far the heap may always grow before it is collected. A node keeps only a few megabytes alive, and
// by Go's own rule, which lets a heap double, it would collect after every few hundred calls.
const heapFloor = 19 << 20

// paceCollector holds the collector to heapFloor from now on, unless the operator has set a pace.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
})

// pace runs again after each collection.
func pace(percent int) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(sample[0].Value.Uint64(), 4<<20)
	if wanted := max(100, int(4*heapFloor/live)*25-100); wanted != percent { // in steps, since each change stops the world
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}
