package scenario

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// traceVariable names a directory. If it is set, each test leaves there what its agents sent and
// stored. A change that is meant to keep behaviour must leave the same files.
const traceVariable = "METALSYNC_TRACE"

func (w *World) writeTrace(dir string) {
	reads, writes := w.Ironic.Counts()
	trace := fmt.Appendf(nil, "== %d reads of Ironic, and %d writes\n", reads, writes)
	for _, request := range w.Ironic.Writes() {
		trace = fmt.Appendln(trace, request.At.Format(time.RFC3339Nano), request.Status, request)
	}
	if tree := w.Status(); tree != nil {
		// A commit's hash stands for every earlier journal and report too.
		w.Must(w.Person.Fetch(context.Background(), w.Ref(StatusRef)))
		for entry := range w.Person.Log(w.Ref(StatusRef)) {
			trace = fmt.Appendf(trace, "== commit %s\n%s\n", entry.Commit, entry.Message)
		}
		w.Must(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(tree, name)
			trace = fmt.Appendf(trace, "== %s\n%s\n", name, data)
			return err
		}))
	}
	// A test may make several worlds.
	file, err := os.OpenFile(filepath.Join(dir, url.PathEscape(w.T.Name())), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	w.Must(err)
	defer file.Close()
	_, err = file.Write(trace)
	w.Must(err)
}
