package audit

import (
	"flag"
	"testing"
	"time"

	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

var records = flag.Int("records", 100_000, "the size of the log that BenchmarkRead searches and verifies")

func BenchmarkEncode(b *testing.B) {
	r := sample(12345)
	var buf []byte
	for b.Loop() {
		buf = encode(buf[:0], r, 1767225600000)
	}
}

// BenchmarkCall is the log's share of a read: a synced decision and a deferred outcome, from 32 callers.
func BenchmarkCall(b *testing.B) {
	l := openLog(b, testenv.Store(b), b.TempDir())
	var samples [blockSize]*Record
	for i := range samples {
		samples[i] = sample(2 * i)
	}
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			job := func(tx *store.Tx) error { Append(tx, samples[i%blockSize]); return nil }
			must(b, l.store.Write(b.Context(), job))
			l.store.Later(job)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	l := openLog(b, testenv.Store(b), b.TempDir())
	fill(b, l, 0, *records, 64)
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			intact(b, l, nil)
		}
		b.ReportMetric(float64(*records*b.N)/b.Elapsed().Seconds(), "records/s")
	})
	for name, f := range map[string]Filter{
		"newest":          {},
		"trace":           {Trace: sample(500).Trace},
		"resource":        {Resource: sample(500).Resources[0]},
		"old time":        {Until: sample(500).Time},
		"never together":  {Account: "lead", Outcome: "denied"},
		"resource, agent": {Resource: "customers/1", Agent: "agent-0"},
	} {
		f.Newest, f.Limit = true, 50
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				search(b, l, f)
			}
		})
	}
	b.Run("activity", func(b *testing.B) {
		for b.Loop() {
			_, err := l.Activity(b.Context(), epoch, time.Duration(*records)*time.Second/24, 24)
			must(b, err)
		}
	})
	b.Run("prove", func(b *testing.B) {
		for b.Loop() {
			_, err := l.Prove(b.Context(), sample(500).Command)
			must(b, err)
		}
	})
}
