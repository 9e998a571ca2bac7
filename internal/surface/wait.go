package surface

import (
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/gate"
)

// Wait reads how long a resume may wait, in seconds. More than the gate allows
// is cut to that, and nothing means not at all.
func Wait(seconds string) (_ time.Duration, problem string) {
	if seconds == "" {
		return 0, ""
	}
	n, err := strconv.ParseFloat(seconds, 64)
	if err != nil || !(n >= 0) { // also refuses NaN
		return 0, fmt.Sprintf("The wait must be a number of seconds, from 0 to %.0f.", gate.MaxWait.Seconds())
	}
	return time.Duration(min(n, gate.MaxWait.Seconds()) * float64(time.Second)), ""
}
