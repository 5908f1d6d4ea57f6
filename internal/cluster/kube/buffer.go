package kube

import (
	"strings"
	"sync"
)

// Buffer keeps the start of a stream's output. It is safe for concurrent use, since client-go can
// still write to it after a cancelled call has returned.
type Buffer struct {
	// Limit is the size from which writes are dropped.
	Limit int

	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.text.Len() < b.Limit {
		b.text.Write(data)
	}
	return len(data), nil
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
