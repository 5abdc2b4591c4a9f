package inventory

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const benchHost = `---
apiVersion: metalsync/v1
kind: Host
metadata:
  name: host-%06[1]d
  labels: {rack: r%[2]d}
spec:
  profile: worker
  bmc:
    address: redfish-virtualmedia://bmc-%[1]d.example.com/redfish/v1/Systems/1
    credentialsName: r%[2]d
  bootMACAddress: "525400%06[1]x"
  expect:
    serial: SN%[1]d
`

// writeFleet writes a hundred files to each directory.
func writeFleet(b *testing.B, fileCount, hostsPerFile int) fs.FS {
	root := b.TempDir()
	write := func(name string, data []byte) {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(name, data, 0o644); err != nil {
			b.Fatal(err)
		}
	}
	write("profile.yaml", []byte(profileDoc("worker", diskImage, "online: true", "rootDeviceHints: {rotational: false}")))
	for f := range fileCount {
		var data []byte
		for h := range hostsPerFile {
			data = fmt.Appendf(data, benchHost, f*hostsPerFile+h, f/100)
		}
		write(fmt.Sprintf("r%d/%d.yaml", f/100, f), data)
	}
	return os.DirFS(root)
}

func mustLoad(b *testing.B, l *Loader, fsys fs.FS, hosts int) *Inventory {
	inv, err := l.Load(fsys)
	if err != nil || len(inv.Hosts) != hosts || len(inv.Problems) > 0 {
		b.Fatal("the fleet did not load cleanly: ", err)
	}
	return inv
}

func BenchmarkLoad10000Files(b *testing.B) {
	fsys := writeFleet(b, 10_000, 1)
	for b.Loop() {
		mustLoad(b, new(Loader), fsys, 10_000)
	}
}

// edited gives one file a new hash at each revision.
type edited struct {
	fs.FS
	revision int
}

func (e edited) Hash(name string) (string, bool) {
	if name == "r0/0.yaml" {
		return fmt.Sprint(e.revision), true
	}
	return name, true
}

func BenchmarkReloadOneOf10000Files(b *testing.B) {
	var l Loader
	fsys := edited{FS: writeFleet(b, 10_000, 1)}
	mustLoad(b, &l, fsys, 10_000)
	for b.Loop() {
		fsys.revision++
		mustLoad(b, &l, fsys, 10_000)
	}
}

func BenchmarkLoad100000Hosts(b *testing.B) {
	fsys := edited{FS: writeFleet(b, 1000, 100)}
	var l *Loader
	var inv *Inventory
	for b.Loop() {
		l = new(Loader)
		inv = mustLoad(b, l, fsys, 100_000)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapAlloc>>20), "MiB-kept")
	runtime.KeepAlive([]any{l, inv})
}
