package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

func TestLibraryReadsBackWhatIsEncoded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, newHistogram := range []func() *hdr.PackedHistogram{NewHistogram, newNodeHistogram} {
		for _, samples := range []int{0, 1, 2, 30, 50_000} {
			want := newHistogram()
			for range samples {
				// Every order of magnitude is as likely as the next, up to the longest latency.
				value := int64(math.Pow(float64(longestLatency), random.Float64()))
				if err := want.RecordValues(value, 1+random.Int64N(300)); err != nil {
					t.Fatal(err)
				}
			}
			got, err := hdr.DecodePacked([]byte(Encode(want)))
			if err != nil {
				t.Fatalf("%d samples: %v", samples, err)
			}
			gotText, _ := got.Encode()
			wantText, _ := want.Encode()
			if string(gotText) != string(wantText) {
				t.Errorf("%d samples with %d significant figures came back changed", samples, want.SignificantFigures())
			}
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	h := newNodeHistogram()
	for i := range int64(100) {
		_ = h.RecordValue(i * 1e7)
	}
	b.ReportAllocs()
	for b.Loop() {
		Encode(h)
	}
}
