package spool

import (
	"bytes"
	"compress/gzip"
)

// Zipper makes chunks for a .gz file. Each is a whole gzip member, and readers take a series of those as one, so the file
// opens wherever it ends. The zero value is ready for use.
type Zipper struct {
	// writer is kept, since its tables are large.
	writer *gzip.Writer
}

// Zip compresses data.
func (z *Zipper) Zip(data []byte) []byte {
	if z.writer == nil {
		z.writer, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	}
	var member bytes.Buffer
	z.writer.Reset(&member)
	_, _ = z.writer.Write(data) // It only writes to memory.
	_ = z.writer.Close()
	return member.Bytes()
}
