package forge

import "time"

const (
	// GitHub allows 500 writes in an hour. One each gitHubWriteCost makes 400, and writeBurst more may come at once.
	gitHubWriteCost = 9 * time.Second
	writeBurst      = 50
)

// Backlog returns how long writes that can wait should, so that all writes together keep within the
// forge's hourly limit. No write is held back here: a status or an answer is never late for it.
func (c *Client) Backlog() time.Duration {
	g := c.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	return max(0, latest(g.paidAt, now).Sub(now)-writeBurst*gitHubWriteCost)
}

// charge counts a write to GitHub. Older ones than an hour no longer count there.
func (g *gate) charge() {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	g.paidAt = now.Add(min(latest(g.paidAt, now).Sub(now)+gitHubWriteCost, longestWait))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
