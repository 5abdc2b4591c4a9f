package inventory

import (
	"errors"
	"strings"
	"time"
)

// BurnIn says for how long a new machine is stressed. A part that is zero is left out.
type BurnIn struct {
	CPU    StressTime `json:"cpu,omitempty"`
	Memory StressTime `json:"memory,omitempty"`
}

// StressTime is a time.Duration that is written as text, such as 10m.
type StressTime time.Duration

// longestStress catches a slip of the unit.
const longestStress = 720 * time.Hour

// MarshalText implements encoding.TextMarshaler.
func (t StressTime) MarshalText() ([]byte, error) { return []byte(time.Duration(t).String()), nil }

// UnmarshalText takes only whole seconds, as the ramdisk does. Less would round to zero, which is no limit there.
func (t *StressTime) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	switch {
	case err != nil:
		return errors.New("expected a duration with its unit, s, m or h, such as 90s or 1h30m")
	case d < 0 || d > longestStress || d%time.Second != 0:
		return errors.New("expected whole seconds, from 0s to 720h")
	}
	*t = StressTime(d)
	return nil
}
