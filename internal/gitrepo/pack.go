package gitrepo

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	maxObject = 256 << 20
	maxFetch  = 1 << 30
	// maxDeflateRatio is the best that the format can do, so a size beyond it is false.
	maxDeflateRatio = 1032
)

var (
	errObjectTooLarge = fmt.Errorf("a file is larger than %d MiB", maxObject>>20)
	errFetchTooLarge  = fmt.Errorf("the repository needs more than %d MiB of memory", maxFetch>>20)
	errDamagedPack    = errors.New("the pack is cut short or damaged")
)

// readPack adds the objects of a pack to a layer. Deltas may be on objects beneath the layer.
func readPack(ctx context.Context, pack []byte, into *store) error {
	end := len(pack) - sha1.Size
	if end < 0 || sha1.Sum(pack[:end]) != [sha1.Size]byte(pack[end:]) {
		return errDamagedPack
	}
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	p := packReader{into: into, at: map[int64]*object{}, waiting: map[deltaBase][]packEntry{}}
	for range count {
		header, err := scanner.NextObjectHeader()
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case header.Length < 0 || header.Length/maxDeflateRatio > int64(len(pack)):
			return errDamagedPack
		case header.Length > maxObject:
			return errObjectTooLarge
		}
		if err := p.charge(int(header.Length) + objectOverhead); err != nil {
			return err
		}
		data := bytes.NewBuffer(make([]byte, 0, header.Length))
		if _, _, err := scanner.NextObject(data); err != nil {
			return err
		}
		if err := p.add(packEntry{header, data.Bytes()}); err != nil {
			return err
		}
	}
	if len(p.waiting) > 0 {
		return errors.New("the pack has a delta on an object that is not here")
	}
	return nil
}

type packEntry struct {
	*packfile.ObjectHeader
	data []byte
}

// deltaBase is named by offset or by id.
type deltaBase struct {
	offset int64
	id     id
}

type packReader struct {
	into     *store
	at       map[int64]*object
	waiting  map[deltaBase][]packEntry
	inflater inflater
	spent    int
}

func (p *packReader) charge(bytes int) error {
	p.spent += bytes
	if p.spent > maxFetch {
		return errFetchTooLarge
	}
	return nil
}

// add stores an entry, and then the deltas that came before it and waited for it.
func (p *packReader) add(first packEntry) error {
	for queue := []packEntry{first}; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		o, err := p.resolve(e)
		if err != nil {
			return err
		}
		if o == nil {
			continue
		}
		p.at[e.Offset] = o
		for _, base := range []deltaBase{{offset: e.Offset}, {id: o.id}} {
			queue = append(queue, p.waiting[base]...)
			delete(p.waiting, base)
		}
	}
	return nil
}

// resolve returns nil for a delta that has to wait.
func (p *packReader) resolve(e packEntry) (*object, error) {
	var base *object
	switch e.Type {
	case plumbing.OFSDeltaObject:
		base = p.at[e.OffsetReference]
	case plumbing.REFDeltaObject:
		base = p.into.find(e.Reference)
	default:
		return p.into.add(p.held(newObject(e.Type, e.data))), nil
	}
	if base == nil {
		key := deltaBase{e.OffsetReference, e.Reference}
		p.waiting[key] = append(p.waiting[key], e)
		return nil, nil
	}
	// A delta starts with the size of its base and the size of its result.
	_, skip := binary.Uvarint(e.data)
	if size, _ := binary.Uvarint(e.data[max(skip, 0):]); size > maxObject {
		return nil, errObjectTooLarge
	}
	content, err := packfile.PatchDelta(p.inflater.content(base), e.data)
	if err != nil {
		return nil, err
	}
	o := p.into.add(p.held(newObject(base.kind, content).asDelta(base, e.data)))
	if o.base == nil {
		return o, p.charge(len(content))
	}
	p.inflater.remember(o, content)
	return o, nil
}

func (p *packReader) held(o *object) *object {
	if p.into.plain {
		return o
	}
	return o.asDeflated()
}

// writePack also returns where each object is. A delta stays one if its base is in the pack.
func writePack(objects []*object) ([]byte, *idxfile.Writer, error) {
	included := make(map[id]*object, len(objects))
	for _, o := range objects {
		included[o.id] = o
	}
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(objects))))
	index := new(idxfile.Writer)
	for _, o := range objects {
		start := pack.Len()
		switch {
		case o.base != nil && included[o.base.id] == o.base:
			writeEntryHeader(pack, plumbing.REFDeltaObject, len(o.data))
			pack.Write(o.base.id[:])
			deflate(pack, o.data)
		case o.deflated:
			writeEntryHeader(pack, o.kind, o.size)
			pack.Write(o.data)
		default:
			writeEntryHeader(pack, o.kind, o.size)
			deflate(pack, o.content())
		}
		index.Add(o.id, uint64(start), crc32.ChecksumIEEE(pack.Bytes()[start:]))
	}
	sum := sha1.Sum(pack.Bytes())
	return append(pack.Bytes(), sum[:]...), index, index.OnFooter(sum)
}

// writeEntryHeader writes the type and the low four bits of the size, then the rest as a varint.
func writeEntryHeader(pack *bytes.Buffer, kind plumbing.ObjectType, size int) {
	header := append(pack.AvailableBuffer(), byte(kind)<<4|byte(size&0x0f))
	if size>>4 > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	pack.Write(header)
}
