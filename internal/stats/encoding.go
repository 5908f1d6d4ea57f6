package stats

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// The library's encoder allocates and clears a megabyte of compression tables for each histogram. On 200 nodes,
// that is most of a run's CPU. So this file writes the same format, HdrHistogram's V2, and reuses the tables.

// zigZagFlag is set in both of the format's cookies.
const zigZagFlag = 0x10

type histogramHeader struct {
	Cookie, PayloadLength, IndexOffset, SignificantFigures int32
	Lowest, Highest                                        int64
	ConversionRatio                                        float64
}

// At any level but BestSpeed, Reset clears the tables.
var compressors = sync.Pool{New: func() any {
	writer, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	return writer
}}

// Encode returns a histogram in HdrHistogram's compressed encoding.
func Encode(h *hdr.PackedHistogram) string {
	counts := encodeCounts(h)
	plain, _ := binary.Append(nil, binary.BigEndian, histogramHeader{ // Its fields have fixed sizes.
		Cookie:             hdr.V2EncodingCookieBase | zigZagFlag,
		PayloadLength:      int32(len(counts)),
		SignificantFigures: int32(h.SignificantFigures()),
		Lowest:             h.LowestTrackableValue(),
		Highest:            h.HighestTrackableValue(),
		ConversionRatio:    1,
	})
	compressed := compress(append(plain, counts...))
	framed := binary.BigEndian.AppendUint32(nil, uint32(hdr.V2CompressedEncodingCookieBase|zigZagFlag))
	framed = binary.BigEndian.AppendUint32(framed, uint32(len(compressed)))
	return base64.StdEncoding.EncodeToString(append(framed, compressed...))
}

// encodeCounts writes each bucket's count as a varint. A run of empty buckets is minus its length.
func encodeCounts(h *hdr.PackedHistogram) []byte {
	unitBits := bitLength(h.LowestTrackableValue()) - 1
	precisionBits := bitLength(2*int64(math.Pow10(int(h.SignificantFigures()))) - 1)
	var encoded []byte
	var next int64
	for value, count := range h.ForEachBucket {
		// Each doubling of the values beyond precisionBits adds half as many buckets, twice as wide.
		units := value >> unitBits
		doublings := max(bitLength(units)-precisionBits, 0)
		bucket := doublings<<(precisionBits-1) + units>>doublings
		if bucket > next {
			encoded = binary.AppendVarint(encoded, next-bucket)
		}
		encoded = binary.AppendVarint(encoded, count)
		next = bucket + 1
	}
	return encoded
}

func bitLength(n int64) int64 { return int64(bits.Len64(uint64(n))) }

func compress(data []byte) []byte {
	writer, _ := compressors.Get().(*zlib.Writer)
	defer compressors.Put(writer)
	var compressed bytes.Buffer
	writer.Reset(&compressed)
	_, _ = writer.Write(data) // It only writes to memory.
	_ = writer.Close()
	return compressed.Bytes()
}
