// Package reason holds why a host is not in sync, as the stages of the planner pass that on.
package reason

import (
	"fmt"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
)

// Status is a reason with its particulars. The zero Status is a host in sync.
type Status struct {
	Reason  drift.Reason
	Message string
	// Remedy replaces the usual one of the reason.
	Remedy string
	// Since is when the trouble or the wait began, and Wake when time alone changes it.
	Since, Wake time.Time
}

// Because returns a status with a formatted message.
func Because(code drift.Reason, format string, args ...any) Status {
	return Status{Reason: code, Message: fmt.Sprintf(format, args...)}
}

// Verdict is that of the reason.
func (s Status) Verdict() drift.Verdict { return s.Reason.Verdict() }

const longestMessage = 600

// Clip makes outside text one line of bounded length, without credentials.
func Clip(text string) string {
	return oneline.Cut(redact.Text(strings.Join(strings.Fields(text), " ")), longestMessage, "...")
}
