//go:build linux

package machines

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	sector   = 512
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// nameAt is half way through a guest's second partition (see images/pack.sh), whose ends cleaning zeroes.
	nameAt = 25*mebibyte + mebibyte/2
	// marker lies in the middle of a seeded disk.
	marker = "lab data that nobody may lose\n"
)

var imageName = regexp.MustCompile(`lab-image-(\w+)\n`)

// Disk is the path of a sparse file that holds a disk.
type Disk string

// blank makes a new file, so that a running machine keeps the old one until its next boot.
func (d Disk) blank(gib int) error {
	if err := os.RemoveAll(string(d)); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(string(d), nil, 0o600), os.Truncate(string(d), int64(gib)*gibibyte))
}

// Seed gives the disk a partition table, a filesystem and a marker. No two seeds are alike.
func (d Disk) Seed() error {
	info, err := os.Stat(string(d))
	if err != nil {
		return err
	}
	length := info.Size()/mebibyte - 2
	if err := run(fmt.Sprintf("label: gpt\n1MiB,%dMiB\n", length), "sfdisk", "--quiet", string(d)); err != nil {
		return err
	}
	err = run("", "mkfs.ext4", "-qF", "-O", "^has_journal,^resize_inode", "-E", fmt.Sprint("offset=", mebibyte), string(d), fmt.Sprint(length, "M"))
	if err != nil {
		return err
	}
	return d.write([]byte(marker), info.Size()/2)
}

// Fill writes text into every mebibyte of the disk, where it harms no partition table or superblock.
func (d Disk) Fill(text string) error {
	info, err := os.Stat(string(d))
	for offset := int64(mebibyte / 2); err == nil && offset < info.Size(); offset += mebibyte {
		err = d.write([]byte(text), offset)
	}
	return err
}

// Install copies a raw guest onto the disk, as if someone else had deployed it.
func (d Disk) Install(guest string) error {
	image, err := os.ReadFile(imageFile(guest + ".raw"))
	if err != nil {
		return err
	}
	return d.write(image, 0)
}

func (d Disk) write(data []byte, offset int64) error {
	file, err := os.OpenFile(string(d), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// Contents is what the bytes of a disk say.
type Contents struct {
	// Digest covers every byte.
	Digest string
	// Image names the guest that was written, to the disk or to the array. Erasing metadata leaves it.
	Image string
	// Table is a GPT at either end. Filesystem and Marker are those of Seed.
	Table, Filesystem, Marker bool
	// Array is the UUID of the software RAID array that the first partition belongs to.
	Array string
}

// Erased reports whether nothing is left by which the disk could be mounted, assembled or booted.
func (c Contents) Erased() bool { return !c.Table && !c.Filesystem && c.Array == "" }

// Zeroed reports whether every byte is zero.
func (c Contents) Zeroed() bool { return c.Digest == fmt.Sprintf("%x", sha256.Sum256(nil)) }

func (c Contents) String() string {
	var parts []string
	for _, part := range []struct {
		found bool
		name  string
	}{
		{c.Table, "a partition table"}, {c.Array != "", "part of an array"}, {c.Image != "", "image " + c.Image},
		{c.Filesystem, "a filesystem"}, {c.Marker, "data"},
	} {
		if part.found {
			parts = append(parts, part.name)
		}
	}
	if parts == nil {
		parts = []string{"nothing known"}
	}
	return fmt.Sprintf("sha256 %.12s: %s", c.Digest, strings.Join(parts, ", "))
}

// Read looks at the disk. It may be called while the machine runs.
func (d Disk) Read() (Contents, error) {
	file, err := os.Open(string(d))
	if err != nil {
		return Contents{}, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	at := func(offset int64, length int) []byte {
		data := make([]byte, length)
		_, readErr := file.ReadAt(data, offset)
		err = errors.Join(err, readErr)
		return data
	}
	has := func(offset int64, text string) bool { return string(at(offset, len(text))) == text }

	// Seed starts its partition at 1 MiB. The ramdisk leaves room for an ESP before that of an array.
	const ext4Magic, member = mebibyte + 1080, 551 * mebibyte
	c := Contents{
		Table:      has(sector, "EFI PART") || has(size-sector, "EFI PART"),
		Filesystem: has(ext4Magic, "\x53\xef"),
		Marker:     has(size/2, marker),
	}
	var start int64
	// The fields of Linux's struct mdp_superblock_1: magic, set_uuid and data_offset.
	if super := at(member+4096, 136); binary.LittleEndian.Uint32(super) == 0xa92b4efc {
		c.Array = fmt.Sprintf("%x", super[16:32])
		start = member + sector*int64(binary.LittleEndian.Uint64(super[128:]))
	}
	if name := imageName.FindSubmatch(at(start+nameAt, 64)); name != nil {
		c.Image = string(name[1])
	}
	if err == nil {
		c.Digest, err = digest(file)
	}
	return c, err
}

// digest hashes each mebibyte that is not all zeros, with its place, and never reads a hole.
func digest(file *os.File) (string, error) {
	sum := sha256.New()
	block, zeros := make([]byte, mebibyte), make([]byte, mebibyte)
	for offset := int64(0); ; offset += mebibyte {
		data, err := file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return fmt.Sprintf("%x", sum.Sum(nil)), nil
		} else if err != nil {
			return "", err
		}
		offset = data - data%mebibyte
		if _, err := file.ReadAt(block, offset); err != nil {
			return "", err
		}
		if !bytes.Equal(block, zeros) {
			fmt.Fprintln(sum, offset)
			sum.Write(block)
		}
	}
}
