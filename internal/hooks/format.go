package hooks

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// sectorSize is as much of an image as is read.
const sectorSize = 512

// signatures are where a file says what it is. A partition table comes last, as the weakest sign.
var signatures = []struct {
	format, magic string
	offset        int
	compressed    bool
}{
	{"gzip", "\x1f\x8b\x08", 0, true},
	{"xz", "\xfd7zXZ\x00", 0, true},
	{"bzip2", "BZh", 0, true},
	{"zstd", "\x28\xb5\x2f\xfd", 0, true},
	{"qcow2", "QFI\xfb", 0, false},
	{"vmdk", "KDMV", 0, false},
	{"vdi", "\x7f\x10\xda\xbe", 64, false},
	{"raw", "\x55\xaa", 510, false},
}

// hasFormat refuses a disk image whose first sector shows that it is not what it is declared to be.
// Its checksum would match, and the ramdisk would refuse it or write a disk that does not boot.
func hasFormat(sector []byte, use Use) error {
	if strings.HasPrefix(http.DetectContentType(sector), "text/html") {
		return errors.New("it is a web page")
	}
	for _, s := range signatures {
		if len(sector) < s.offset || !strings.HasPrefix(string(sector[s.offset:]), s.magic) {
			continue
		}
		switch declared := use.Image.Format; {
		case s.format == "zstd" && use.Reader == Conductor:
			// The conductor unpacks this one.
		case s.compressed:
			return fmt.Errorf("it is compressed with %s, which the ramdisk does not unpack", s.format)
		case declared != "" && declared != s.format:
			return fmt.Errorf("it is a %s image, but format is %s", s.format, declared)
		}
		return nil
	}
	return nil
}
