package gitrepo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	maxObject = 256 << 20
	maxFetch  = 1 << 30
)

var (
	errObjectTooLarge = fmt.Errorf("a file is larger than %d MiB", maxObject>>20)
	errFetchTooLarge  = fmt.Errorf("the repository is larger than %d MiB", maxFetch>>20)
	errDamagedPack    = errors.New("the pack is cut short or damaged")
)

// readPack adds the objects of a pack to a layer, as they arrive. Deltas may be on objects beneath the
// layer. The checksum comes last, so the layer is to be dropped after an error.
func readPack(ctx context.Context, pack io.Reader, into *store) error {
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	if err != nil {
		return damaged(err)
	}
	p := packReader{into: into, at: map[int64]*object{}, waiting: map[deltaBase][]packEntry{}}
	for range count {
		header, err := scanner.NextObjectHeader()
		switch {
		case err != nil:
			return damaged(err)
		case ctx.Err() != nil:
			return ctx.Err()
		case header.Length < 0:
			return errDamagedPack
		case header.Length > maxObject:
			return errObjectTooLarge
		}
		if err := p.charge(int(header.Length) + objectOverhead); err != nil {
			return err
		}
		entry, err := p.next(scanner, header)
		if err != nil {
			return damaged(err)
		}
		if err := p.add(entry); err != nil {
			return err
		}
	}
	if _, err := scanner.Checksum(); err != nil {
		return damaged(err)
	}
	if len(p.waiting) > 0 {
		return errors.New("the pack has a delta on an object that is not here")
	}
	return nil
}

// damaged leaves an error of the disk, such as a full one, as it is.
func damaged(err error) error {
	if _, ours := errors.AsType[*fs.PathError](err); ours {
		return err
	}
	return fmt.Errorf("%w: %w", errDamagedPack, err)
}

func (p *packReader) next(scanner *packfile.Scanner, header *packfile.ObjectHeader) (packEntry, error) {
	write := func(w io.Writer) (int64, error) {
		written, _, err := scanner.NextObject(w)
		return written, err
	}
	if header.Type == plumbing.BlobObject && header.Length >= largeFile {
		if at := p.into.spool.reserve(header.Length); at != nil {
			o, err := at.fill(write)
			return packEntry{ObjectHeader: header, spooled: o}, err
		}
	}
	// The length may be false, so it is not allocated before the data has come.
	data := bytes.NewBuffer(make([]byte, 0, min(header.Length, largeFile)))
	_, err := write(data)
	return packEntry{ObjectHeader: header, data: data.Bytes()}, err
}

type packEntry struct {
	*packfile.ObjectHeader
	data []byte
	// spooled is set in place of data, for a large file.
	spooled *object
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
	if e.spooled != nil {
		return p.into.add(e.spooled), nil
	}
	var base *object
	switch e.Type {
	case plumbing.OFSDeltaObject:
		base = p.at[e.OffsetReference]
	case plumbing.REFDeltaObject:
		base = p.into.find(e.Reference)
	default:
		return p.into.hold(newObject(e.Type, e.data)), nil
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
	content, err := p.inflater.read(base)
	if err == nil {
		content, err = packfile.PatchDelta(content, e.data)
	}
	if err != nil {
		return nil, err
	}
	o := p.into.hold(newObject(base.kind, content).asDelta(base, e.data))
	if o.base == nil {
		return o, p.charge(len(content))
	}
	p.inflater.remember(o, content)
	return o, nil
}
