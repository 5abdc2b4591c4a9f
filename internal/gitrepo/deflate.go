package gitrepo

import (
	"bytes"
	"compress/zlib"
	"io"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// worthShrinking is the size from which a fetched object is not held as it is.
const worthShrinking = 4 << 10

// asDeflated returns a large file compressed, if that is worth it. Most of what is fetched is the
// status branch, which is read once at most and shrinks to a fraction.
func (o *object) asDeflated() *object {
	if o.kind != plumbing.BlobObject || o.size < worthShrinking || o.base != nil || o.deflated || o.spooled != nil {
		return o
	}
	var stream bytes.Buffer
	deflate(&stream, o.data)
	if stream.Len() > o.size/2 {
		return o
	}
	held := o.heldAs(nil, bytes.Clone(stream.Bytes()))
	held.deflated = true
	return held
}

func inflate(data []byte, size int) ([]byte, error) {
	stream, err := zlib.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	content := make([]byte, size)
	_, err = io.ReadFull(stream, content)
	return content, err
}

func deflate(to *bytes.Buffer, data []byte) {
	_ = deflateFrom(to, writing(data)) // a buffer takes everything
}

// compressor writes a zlib stream. That of storeFrom is no smaller than its content, and far quicker to read.
type compressor func(to io.Writer, write func(io.Writer) error) error

var deflateFrom, storeFrom = compressorAt(zlib.BestSpeed), compressorAt(zlib.NoCompression)

func compressorAt(level int) compressor {
	// Each is a megabyte.
	deflaters := sync.Pool{New: func() any {
		// Only an unknown level is an error.
		deflater, _ := zlib.NewWriterLevel(nil, level)
		return deflater
	}}
	return func(to io.Writer, write func(io.Writer) error) error {
		deflater := deflaters.Get().(*zlib.Writer)
		defer deflaters.Put(deflater)
		deflater.Reset(to)
		if err := write(deflater); err != nil {
			return err
		}
		return deflater.Close()
	}
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
