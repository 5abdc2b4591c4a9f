package gitrepo

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// memoryForFiles is how many bytes of files a store holds before fetched ones go to its spool.
	memoryForFiles = 8 << 20
	// memoryForCommits is the same for those that are committed here, which are seldom read but to push them.
	memoryForCommits = 1 << 20
	// largeFile is the size from which a file goes to the spool without ever being in memory whole.
	largeFile = 4 << 20
	// spoolFileSize is where a spool starts another file, so that Trim can free the earlier ones.
	spoolFileSize = 64 << 20
)

// spool keeps files out of memory, since a large repository is mostly files that nobody here reads.
// Its own files have no name, so nothing else can change them, and each is gone once no object refers to it.
type spool struct {
	// dir is empty for the system's temporary directory.
	dir string

	mu   sync.Mutex
	file *os.File
	size int64
}

// span is a part of a spool's file.
type span struct {
	file           *os.File
	offset, length int64
}

// reserve returns nil while no file can be made, as on a read-only system. All then stays in memory.
func (s *spool) reserve(length int64) *span {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil || s.size >= spoolFileSize {
		s.file, s.size = namelessFile(s.dir), 0
	}
	if s.file == nil {
		return nil
	}
	s.size += length
	return &span{s.file, s.size - length, length}
}

func namelessFile(dir string) *os.File {
	if dir != "" && os.MkdirAll(dir, 0o700) != nil {
		return nil
	}
	file, err := os.CreateTemp(dir, temporaryPrefix+"metalsync")
	if err != nil {
		return nil
	}
	if os.Remove(file.Name()) != nil {
		file.Close()
		os.Remove(file.Name())
		return nil
	}
	return file
}

func (s *span) read() ([]byte, error) {
	data := make([]byte, s.length)
	if _, err := s.file.ReadAt(data, s.offset); err != nil {
		return nil, fmt.Errorf("reading a temporary file: %w", err)
	}
	return data, nil
}

func (s *span) copyTo(w io.Writer) error {
	_, err := io.CopyN(w, io.NewSectionReader(s.file, s.offset, s.length), s.length)
	return err
}

// fill returns the file whose content write gives. It is never in memory whole.
func (s *span) fill(write func(io.Writer) (int64, error)) (*object, error) {
	hasher := plumbing.NewHasher(plumbing.BlobObject, s.length)
	written, err := write(io.MultiWriter(hasher, io.NewOffsetWriter(s.file, s.offset)))
	if err == nil && written != s.length {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return &object{id: hasher.Sum(), kind: plumbing.BlobObject, size: int(s.length), spooled: s}, nil
}

// hold is add for what was fetched. It picks the cheapest way to keep an object.
func (s *store) hold(o *object) *object {
	if known := s.find(o.id); known != nil {
		return known
	}
	if o.kind != plumbing.BlobObject || o.spooled != nil || s.plain {
		return s.add(o)
	}
	if s.filesInMemory() >= memoryForFiles {
		if spooled := s.spool.take(o); spooled != nil {
			return s.add(spooled)
		}
	}
	return s.add(o.asDeflated())
}

// holdCopy is add for a file that is committed here, whose data is still the caller's.
func (s *store) holdCopy(o *object) *object {
	if known := s.find(o.id); known != nil {
		return known
	}
	if s.filesInMemory()+len(o.data) > memoryForCommits {
		if spooled := s.spool.take(o); spooled != nil {
			return s.add(spooled)
		}
	}
	o.data = bytes.Clone(o.data)
	return s.add(o)
}

// sparse returns the full files of which these objects use little. A few files that never change
// would otherwise keep every old report on the disk.
func (s *spool) sparse(objects []*object) map[*os.File]bool {
	if s == nil {
		return nil
	}
	used := map[*os.File]int64{}
	for _, o := range objects {
		if o.spooled != nil {
			used[o.spooled.file] += o.spooled.length
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sparse := map[*os.File]bool{}
	for file, length := range used {
		sparse[file] = file != s.file && length < spoolFileSize/2
	}
	return sparse
}

// moved returns the object with its data in the spool's newest file, or as it is if that fails.
func (s *spool) moved(o *object) *object {
	at := s.reserve(o.spooled.length)
	if at == nil || o.spooled.copyTo(io.NewOffsetWriter(at.file, at.offset)) != nil {
		return o
	}
	c := *o
	c.spooled = at
	return &c
}

// take returns the object with its data in the spool, or nil if that has no room.
func (s *spool) take(o *object) *object {
	at := s.reserve(int64(len(o.data)))
	if at == nil {
		return nil
	}
	if _, err := at.file.WriteAt(o.data, at.offset); err != nil {
		return nil
	}
	c := *o
	c.data, c.spooled = nil, at
	return &c
}
