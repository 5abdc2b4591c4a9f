package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"slices"
	"time"
)

// Some unpackers warn about the Unix epoch.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// archive makes a .tar.gz of files below one directory, with a fixed order, owner and time.
// Only the program is executable.
func archive(dir string, files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	writer := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: dir + "/" + name, Size: int64(len(files[name])), Mode: 0o644, ModTime: fixedTime}
		if name == program {
			header.Mode = 0o755
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), compressor.Close())
	return out.Bytes(), err
}
