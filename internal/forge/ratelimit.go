package forge

import (
	"net/http"
	"strconv"
	"time"
)

const (
	// defaultWait is what GitHub asks for when it names no other.
	defaultWait = time.Minute
	// No forge counts over more than an hour, so a longer wait is a fault.
	longestWait = time.Hour
)

func (g *gate) limited() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now().Before(g.until) {
		return &RateLimited{g.until}
	}
	return nil
}

func (g *gate) pause(h http.Header) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	wait := min(max(askedWait(h, now), time.Second), longestWait)
	if until := now.Add(wait); until.After(g.until) {
		g.until = until
	}
	return g.until
}

// askedWait reads how long a reply asks us to wait, by the forge's own clock where it gives one.
func askedWait(h http.Header, now time.Time) time.Duration {
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return at.Sub(now)
	}
	if reset, err := strconv.ParseInt(rateHeader(h, "Reset"), 10, 64); err == nil && rateHeader(h, "Remaining") == "0" {
		return time.Unix(reset, 0).Sub(now)
	}
	return defaultWait
}

// rateHeader reads GitHub's or GitLab's spelling of a rate limit header.
func rateHeader(h http.Header, name string) string {
	if v := h.Get("X-RateLimit-" + name); v != "" {
		return v
	}
	return h.Get("RateLimit-" + name)
}
