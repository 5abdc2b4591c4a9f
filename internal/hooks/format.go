package hooks

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/inventory"
)

// sectorSize is as much of an image as is read.
const sectorSize = 512

// wrapping is what a file is, if it is not itself a disk image.
type wrapping int

const (
	bare wrapping = iota
	compressed
	archive
)

// signatures are where a file says what it is. A partition table comes last, as the weakest sign.
var signatures = []struct {
	format, magic string
	offset        int
	wrapping      wrapping
}{
	{"gzip", "\x1f\x8b\x08", 0, compressed},
	{"xz", "\xfd7zXZ\x00", 0, compressed},
	{"bzip2", "BZh", 0, compressed},
	{"zstd", "\x28\xb5\x2f\xfd", 0, compressed},
	{"pzstd", "\x2a\x4d\x18", 1, compressed}, // a skippable frame first, which Ironic does not take for zstd
	{"lz4", "\x04\x22\x4d\x18", 0, compressed},
	{"lz4", "\x02\x21\x4c\x18", 0, compressed},
	{"lzma", "\x5d\x00\x00", 0, compressed},
	{"lzip", "LZIP", 0, compressed},
	{"lzop", "\x89LZO\x00", 0, compressed},
	{"compress", "\x1f\x9d", 0, compressed},
	{"zip", "PK\x03\x04", 0, archive},
	{"7z", "7z\xbc\xaf\x27\x1c", 0, archive},
	{"RAR", "Rar!\x1a\x07", 0, archive},
	{"cpio", "07070", 0, archive},
	{"qcow2", "QFI\xfb", 0, bare},
	{"vmdk", "KDMV", 0, bare},
	{"vhdx", "vhdxfile", 0, bare},
	{"vhd", "conectix", 0, bare},
	{"vdi", "\x7f\x10\xda\xbe", 64, bare},
	{"tar or OVA", "ustar", 257, archive},
	{"raw", "\x55\xaa", 510, bare},
}

// hasFormat refuses an image whose first sector shows that it is not what it is declared to be.
// Its checksum would match, and the ramdisk would refuse it or write a disk that does not boot.
func hasFormat(sector []byte, use Use) error {
	if strings.HasPrefix(http.DetectContentType(sector), "text/html") {
		return errors.New("it is a web page")
	}
	if what := standin.Sealed(sector); what != "" {
		return errors.New("it " + what)
	}
	for _, s := range signatures {
		if len(sector) < s.offset || !strings.HasPrefix(string(sector[s.offset:]), s.magic) {
			continue
		}
		switch declared := use.Image.Format; {
		case s.wrapping == compressed:
			return use.unpacks(s.format)
		case s.wrapping == archive:
			return fmt.Errorf("it is a %s archive, which Ironic does not unpack", s.format)
		case s.format == "raw" && declared == inventory.LiveISO: // a hybrid ISO has a partition table
		case declared != "" && declared != s.format:
			return fmt.Errorf("it is a %s image, but format is %s", s.format, declared)
		}
		return nil
	}
	return nil
}

// unpacks refuses a compression that would reach the disk. The ramdisk undoes none, and the
// conductor only zstd (_handle_zstd_compression).
func (u Use) unpacks(compression string) error {
	switch {
	case compression != "zstd":
		return fmt.Errorf("it is compressed with %s, which neither Ironic nor its ramdisk unpacks", compression)
	case u.Microversion < nodespec.ZstdSince:
		return fmt.Errorf("it is compressed with zstd, which %s", u.needs(nodespec.ZstdSince))
	case u.Reader != Conductor:
		return errors.New("it is compressed with zstd, which only the conductor unpacks; set image_download_source: local in ironic.driverInfo")
	}
	return nil
}
