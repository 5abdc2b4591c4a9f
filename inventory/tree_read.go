package inventory

import (
	"fmt"
	"io"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

type hasher interface {
	Hash(path string) (string, bool)
}

// hash is empty where the file system cannot tell.
func (t *tree) hash(name string) string {
	if h, ok := t.fsys.(hasher); ok {
		if hash, ok := h.Hash(name); ok {
			return hash
		}
	}
	return ""
}

func (t *tree) parse(name string) *declarations {
	data, err := t.read(name)
	if err != nil {
		return unreadable(name, err)
	}
	return parseFile(name, data)
}

var errTooLarge = fmt.Errorf("it is larger than %d MiB; split it", yamldoc.MaxSize>>20)

func (t *tree) read(name string) ([]byte, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	file, err := t.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > yamldoc.MaxSize {
		return nil, errTooLarge
	}
	return io.ReadAll(io.LimitReader(file, yamldoc.MaxSize+1))
}
