package hooks

import (
	"cmp"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/hooks/imagetest"
	"github.com/metalsync/metalsync/internal/transport/transporttest"
	"github.com/metalsync/metalsync/inventory"
)

// The microversions of Ironic 29, 33 and 39.
const older, middle, newest = 96, 104, 115

func TestAnImageIsAskedForAsIronicWould(t *testing.T) {
	web := imagetest.NewWeb(t)
	const noHEAD, tooOld = "answered 403 Forbidden to HEAD, where Ironic needs 200", "needs Ironic API 1.102, and this Ironic has 1.96"
	for _, c := range []struct {
		path, checksum, checksumType, format string
		reader                               Reader
		onOlder, onNewest                    string
	}{
		{path: "/plain/os.img", checksum: "/SUMS", checksumType: "sha256"},
		{path: "/get-only/os.img", onOlder: noHEAD, onNewest: noHEAD},
		{path: "/get-only/os.iso", format: inventory.LiveISO, reader: Conductor, onOlder: noHEAD, onNewest: noHEAD},
		{path: "/get-only/os.img", reader: OwnStep},
		{path: "/head-only/os.img", onOlder: "403", onNewest: "403"},
		{path: "/html/os.img"},
		{path: "/unsized/os.img"},
		{path: "/unsized/os.img", reader: Conductor, onOlder: "Content-Length", onNewest: "Content-Length"},
		{path: "/301/latest.img", checksum: "/SUMS"},
		{path: "/302/latest.img", checksum: "/SUMS", onOlder: tooOld},
		{path: "/relative/os.img", onOlder: tooOld},
		{path: "/twice/os.img", onOlder: tooOld},
		{path: "/302/os.img", reader: OwnStep},
		{path: "/301/latest.img", checksum: "/SUMS", reader: Conductor, onOlder: tooOld, onNewest: `digest for "latest.img"`},
		{path: "/plain/os.img", checksum: "/SUMS", reader: Conductor},
		{path: "/plain/os.img", checksum: "/SUMS", checksumType: "sha256", reader: Conductor, onOlder: "remove checksumType", onNewest: "remove checksumType"},
	} {
		t.Run(c.path, func(t *testing.T) {
			image := inventory.Image{URL: web + c.path, Checksum: imagetest.Digest, ChecksumType: c.checksumType, Format: c.format}
			if c.checksum != "" {
				image.Checksum = web + c.checksum
			}
			checker := newChecker(t, nil)
			wantError(t, checker.Check(t.Context(), Use{Image: image, Reader: c.reader, Microversion: newest}), c.onNewest)
			wantError(t, checker.Check(t.Context(), Use{Image: image, Reader: c.reader, Microversion: older}), c.onOlder)
		})
	}
}

func TestTheChecksumFileMustListTheNameThatARedirectLeadsTo(t *testing.T) {
	web := imagetest.NewWeb(t)
	front, _ := transporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, web+"/plain/blob-17?sig="+marker, http.StatusFound)
	})
	use := Use{Image: inventory.Image{URL: front + "/os.img", Checksum: web + "/SUMS"}, Microversion: newest}
	wantError(t, newChecker(t, nil).Check(t.Context(), use), `"blob-17"; Ironic goes by the name that the image redirects to`)
}

func TestAnImageMustBeWhatItsFormatSays(t *testing.T) {
	disk := strings.Repeat("\x00", 510) + "\x55\xaa and more"
	for _, c := range []struct {
		content, format string
		reader          Reader
		microversion    int
		want            string
	}{
		{content: "QFI\xfb" + disk[4:], format: "qcow2"},
		{content: "QFI\xfb"},
		{content: disk, format: "raw"},
		{content: "no sign of anything", format: "qcow2"},
		{content: "QFI\xfb", format: "raw", want: "it is a qcow2 image, but format is raw"},
		{content: disk, format: "qcow2", want: "it is a raw image, but format is qcow2"},
		{content: "<!DOCTYPE html><title>Log in</title>", want: "it is a web page"},
		{content: "KDMV", format: "qcow2", want: "it is a vmdk image"},
		{content: disk, format: inventory.LiveISO, reader: Conductor},
		{content: "\xfd7zXZ\x00", want: "compressed with xz"},
		{content: "\x1f\x8b\x08", format: "raw", reader: Conductor, want: "compressed with gzip"},
		{content: "\x1f\x8b\x08", reader: OwnStep},
		{content: "\x28\xb5\x2f\xfd", want: "compressed with zstd"},
		{content: "\x28\xb5\x2f\xfd", format: "raw", reader: Conductor},
		{content: "\x28\xb5\x2f\xfd", reader: Conductor, microversion: 82, want: "zstd, which needs Ironic API 1.96"},
		{content: "\x28\xb5\x2f\xfd", format: inventory.LiveISO, reader: Conductor},
		{content: "\x50\x2a\x4d\x18", reader: Conductor, want: "compressed with pzstd"},
		{content: "\x1f\x8b\x08", format: "qcow2", want: "compressed with gzip"},
		{content: "\x1f\x8b\x08", format: inventory.LiveISO, reader: Conductor, want: "compressed with gzip"},
		{content: "QFI\xfb", format: inventory.LiveISO, reader: Conductor, want: "it is a qcow2 image"},
		{content: "\x04\x22\x4d\x18", want: "compressed with lz4"},
		{content: "\x5d\x00\x00\x80\x00", want: "compressed with lzma"},
		{content: "PK\x03\x04", format: "raw", want: "a zip archive"},
		{content: disk[:257] + "ustar\x0000", format: "vmdk", want: "a tar or OVA archive"},
		{content: "vhdxfile", format: "raw", want: "it is a vhdx image"},
		{content: "version https://git-lfs.github.com/spec/v1\n", want: "it is a Git LFS pointer"},
	} {
		t.Run(cmp.Or(c.want, "passes"), func(t *testing.T) {
			address, _ := transporttest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
				http.ServeContent(w, r, "", time.Time{}, strings.NewReader(c.content))
			})
			use := Use{Image: inventory.Image{URL: address + "/os", Format: c.format}, Reader: c.reader, Microversion: cmp.Or(c.microversion, older)}
			wantError(t, newChecker(t, nil).Check(t.Context(), use), c.want)
		})
	}
}
