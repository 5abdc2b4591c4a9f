package gitrepo

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// worthShrinking is the size from which a fetched object is not held as it is.
const worthShrinking = 4 << 10

// deflaters are a megabyte each.
var deflaters = sync.Pool{New: func() any {
	// Only an unknown level is an error.
	deflater, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return deflater
}}

// asDeflated returns a large file compressed, if that is worth it. Most of what is fetched is the
// status branch, which is read once at most and shrinks to a fraction.
func (o *object) asDeflated() *object {
	if o.kind != plumbing.BlobObject || o.size < worthShrinking || o.base != nil || o.deflated {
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

func (o *object) inflate() []byte {
	content := make([]byte, o.size)
	stream, err := zlib.NewReader(bytes.NewReader(o.data))
	if err == nil {
		_, err = io.ReadFull(stream, content)
	}
	if err != nil {
		panic(fmt.Sprintf("%s was deflated here, and now: %v", o.id, err))
	}
	return content
}

func deflate(to *bytes.Buffer, data []byte) {
	deflater := deflaters.Get().(*zlib.Writer)
	defer deflaters.Put(deflater)
	deflater.Reset(to)
	_, _ = deflater.Write(data) // a buffer takes everything
	deflater.Close()
}
