package gitrepo

import (
	"crypto/sha1"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// writeIndexedPack also returns where each object is.
func writeIndexedPack(to io.Writer, objects []*object) (*idxfile.MemoryIndex, error) {
	var index idxfile.Writer
	entry := entrySum{start: packHeaderSize}
	sum, err := streamPack(io.MultiWriter(to, &entry), objects, false, func(o *object) {
		index.Add(o.id, entry.start, entry.crc)
		entry.start, entry.crc = entry.end, 0
	})
	if err == nil {
		err = index.OnFooter(sum)
	}
	if err != nil {
		return nil, err
	}
	return index.Index()
}

// entrySum follows the entry of a pack that is being written.
type entrySum struct {
	start, end uint64
	crc        uint32
}

func (e *entrySum) Write(data []byte) (int, error) {
	if e.end >= e.start { // else this is the pack's header
		e.crc = crc32.Update(e.crc, crc32.IEEETable, data)
	}
	e.end += uint64(len(data))
	return len(data), nil
}

// packStart is followed by the number of objects, in four bytes.
const (
	packStart      = "PACK\x00\x00\x00\x02"
	packHeaderSize = uint64(len(packStart)) + 4
)

// streamPack calls written after each object, and returns the checksum. A delta stays one if its base is in the pack.
// A plain pack is not compressed.
func streamPack(to io.Writer, objects []*object, plain bool, written func(*object)) (id, error) {
	included := make(map[id]*object, len(objects))
	for _, o := range objects {
		included[o.id] = o
	}
	hash, compress := sha1.New(), deflateFrom
	if plain {
		compress = storeFrom
	}
	pack := io.MultiWriter(to, hash)
	if _, err := pack.Write(binary.BigEndian.AppendUint32([]byte(packStart), uint32(len(objects)))); err != nil {
		return id{}, err
	}
	for _, o := range objects {
		if o.base != nil && included[o.base.id] != o.base || plain && o.deflated {
			content, err := o.read()
			if err != nil {
				return id{}, err
			}
			o = o.heldAs(nil, content)
		}
		if err := writeEntry(pack, o, compress); err != nil {
			return id{}, err
		}
		written(o)
	}
	sum := id(hash.Sum(nil))
	_, err := to.Write(sum[:])
	return sum, err
}

// writeEntry writes an object in the form in which it is held.
func writeEntry(pack io.Writer, o *object, compress compressor) error {
	data, length := writing(o.data), len(o.data)
	if o.spooled != nil {
		data, length = o.spooled.copyTo, int(o.spooled.length)
	}
	header := entryHeader(o.kind, o.size)
	if o.base != nil {
		header = append(entryHeader(plumbing.REFDeltaObject, length), o.base.id[:]...)
	}
	if _, err := pack.Write(header); err != nil {
		return err
	}
	if o.deflated {
		return data(pack)
	}
	return compress(pack, data)
}

// entryHeader is the type and the low four bits of the size, then the rest as a varint.
func entryHeader(kind plumbing.ObjectType, size int) []byte {
	header := []byte{byte(kind)<<4 | byte(size&0x0f)}
	if size>>4 > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	return header
}
