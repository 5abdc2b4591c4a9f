package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func listing(t *testing.T, packed []byte, err error) []string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for reader := tar.NewReader(unzipped); ; {
		h, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		body, bodyErr := io.ReadAll(reader)
		if err := errors.Join(err, bodyErr); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%s %o %d %s %s", h.Name, h.Mode, h.Uid, h.ModTime.UTC().Format(time.DateOnly), body))
	}
}

func TestArchiveIsSortedAndOnlyTheProgramRuns(t *testing.T) {
	packed, err := archive("top", map[string][]byte{"metalsync": []byte("code"), "LICENSE": []byte("terms")})
	want := []string{"top/LICENSE 644 0 2000-01-01 terms", "top/metalsync 755 0 2000-01-01 code"}
	if got := listing(t, packed, err); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChartTakesTheVersionAndNothingFromTheFileSystem(t *testing.T) {
	packed, err := packChart(fstest.MapFS{
		"Chart.yaml":           {Data: []byte("apiVersion: v2\nversion: 0.0.0\nappVersion: dev\n"), ModTime: time.Now(), Mode: 0o600},
		"templates/a.yaml":     {Data: []byte("version: 1")},
		"templates/.a.yaml.sw": {Data: []byte("an editor's")},
		".idea/workspace.xml":  {Data: []byte("an editor's")},
	}, "1.2.3")
	want := []string{
		"metalsync/Chart.yaml 644 0 2000-01-01 apiVersion: v2\nversion: \"1.2.3\"\nappVersion: \"1.2.3\"\n",
		"metalsync/templates/a.yaml 644 0 2000-01-01 version: 1",
	}
	if got := listing(t, packed, err); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadVersionsAreRefused(t *testing.T) {
	for _, version := range []string{"", "dev", "1.2", "1.2.3+meta", "1.2.3 -X a=b", "../1.2.3"} {
		if err := release(version, t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "is not like 1.2.3") {
			t.Errorf("%q: got %v", version, err)
		}
	}
}

func TestBadPlatformsAreRefused(t *testing.T) {
	for _, name := range []string{"linux", "linux/", "/arm64", "linux-amd64"} {
		if _, err := packProgram("top", "1.2.3", name); err == nil || !strings.Contains(err.Error(), "such as linux/amd64") {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestEveryLibraryBringsItsLicence(t *testing.T) {
	libraries := map[string]fs.FS{
		"b v2": fstest.MapFS{"License.txt": {Data: []byte("MIT\n")}, "license.go": {}, "licensed_features.md": {}},
		"a v1": fstest.MapFS{"LICENSE": {Data: []byte("Apache\n")}, "NOTICE": {Data: []byte("Thanks\n")}},
	}
	want := licencesPreamble + "\n==== a v1: LICENSE\n\nApache\n\n==== a v1: NOTICE\n\nThanks\n\n==== b v2: License.txt\n\nMIT\n"
	if got, err := collectLicences(libraries); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}

	libraries["c v3"] = fstest.MapFS{"README.md": {}}
	if _, err := collectLicences(libraries); err == nil || err.Error() != "c v3 has no licence file" {
		t.Errorf("got %v", err)
	}
}
