package main

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
)

var chartVersions = regexp.MustCompile(`(?m)^(version|appVersion):.*$`)

// packChart does what "helm package" does, without Helm and without the time of day.
func packChart(chart fs.FS, version string) ([]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(chart, ".", func(path string, entry fs.DirEntry, err error) error {
		hidden := strings.Contains("/"+path, "/.")
		if err == nil && !entry.IsDir() && !hidden {
			files[path], err = fs.ReadFile(chart, path)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(chartVersions.FindAll(files["Chart.yaml"], -1)) != 2 {
		return nil, errors.New("expected a version and an appVersion in Chart.yaml")
	}
	files["Chart.yaml"] = chartVersions.ReplaceAll(files["Chart.yaml"], []byte(`$1: "`+version+`"`))
	return archive("metalsync", files)
}
