package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		if showProgress(&out, "Quick").end(); out.Len() > 0 {
			t.Errorf("quick work showed %q", &out)
		}
		p := showProgress(&out, "Slow")
		time.Sleep(1500 * time.Millisecond)
		p.advance(2, 5)
		time.Sleep(time.Second)
		if p.end(); out.String() != "\rSlow... 1s\rSlow... 2s, 40%\r               \r" {
			t.Errorf("it showed %q", &out)
		}
	})
}
