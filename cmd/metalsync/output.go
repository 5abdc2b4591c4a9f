package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

// printReport writes a report, and returns the exit code that it calls for.
func printReport(out io.Writer, report *drift.Report, output *outputFlag, text func(io.Writer, *drift.Report, render.Style) error) error {
	var err error
	switch output.format {
	case "json":
		err = writeReportJSON(out, report)
	case "markdown":
		_, err = io.WriteString(out, render.Markdown(report))
	default:
		err = text(out, report, styleOf(out))
	}
	if err == nil && !report.Settled() {
		return exitRemains
	}
	return err
}

func newEncoder(w io.Writer, indent string) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetIndent(indent, "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

func writeJSON(w io.Writer, value any) error { return newEncoder(w, "").Encode(value) }

// writeReportJSON gives the bytes of writeJSON, a host at a time. Encoding a large report whole
// takes more memory than planning it.
func writeReportJSON(out io.Writer, report *drift.Report) error {
	const hostIndent = "    "
	if len(report.Hosts) == 0 {
		return writeJSON(out, report)
	}
	head := *report
	head.Hosts = []drift.HostReport{}
	var part bytes.Buffer
	if err := writeJSON(&part, &head); err != nil {
		return err
	}
	// The hosts are the last field. The writer keeps its first error for Flush.
	w := bufio.NewWriterSize(out, 64<<10)
	_, _ = w.Write(bytes.TrimSuffix(part.Bytes(), []byte("]\n}\n")))
	encoder := newEncoder(&part, hostIndent)
	for i := range report.Hosts {
		part.Reset()
		if i > 0 {
			part.WriteByte(',')
		}
		part.WriteString("\n" + hostIndent)
		if err := encoder.Encode(&report.Hosts[i]); err != nil {
			return err
		}
		_, _ = w.Write(bytes.TrimSuffix(part.Bytes(), []byte("\n")))
	}
	_, _ = w.WriteString("\n  ]\n}\n")
	return w.Flush()
}

// usualWidth is for a terminal that does not tell its own.
const usualWidth = 80

// styleOf gives colour and wrapping to a terminal only.
func styleOf(w io.Writer) render.Style {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return render.Style{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 {
		width = usualWidth
	}
	return render.Style{Width: width, Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}
