package main

import (
	"fmt"
	"io"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

// progress prints each step as it is sent. On a terminal, a line below them sums up the fleet.
type progress struct {
	out io.Writer
	// width is zero unless out is a terminal.
	width  int
	began  time.Time
	status string
}

func (p *progress) step(host string, step drift.Step, err error) {
	line := fmt.Sprintf("%s: %s", host, step.Action)
	if step.Detail != "" {
		line += " (" + step.Detail + ")"
	}
	if err != nil {
		line += ": not done: " + err.Error()
	}
	p.print(line)
}

func (p *progress) report(report *drift.Report) {
	status := render.Progress(report)
	if status == p.status {
		return
	}
	p.status = status
	if p.width == 0 {
		p.print(status)
	} else {
		p.redraw()
	}
}

func (p *progress) print(line string) {
	fmt.Fprintf(p, "%6s  %s\n", time.Since(p.began).Round(time.Second), render.Line(line))
}

// Write puts whole lines above the status line.
func (p *progress) Write(lines []byte) (int, error) {
	if p.width == 0 {
		return p.out.Write(lines)
	}
	const clearLine = "\r\x1b[K"
	// A status that wrapped could not be cleared.
	_, err := fmt.Fprintf(p.out, "%s%s%.*s", clearLine, lines, p.width-1, p.status)
	return len(lines), err
}

func (p *progress) clear() {
	if p.width > 0 {
		p.status = ""
		p.redraw()
	}
}

// redraw drops an error, since progress that cannot be shown is no reason to stop.
func (p *progress) redraw() { _, _ = p.Write(nil) }
