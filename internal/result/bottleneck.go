package result

// Bottleneck is what gave out on a node.
type Bottleneck struct {
	// Name is one of the constants below, or a CRI call such as RunPodSandbox.
	Name     string `json:"name"`
	Evidence string `json:"evidence"`
}

// The resources that can give out.
const (
	GaveOutCPU          = "cpu"
	GaveOutMemory       = "memory"
	GaveOutIO           = "io"
	GaveOutSharedMemory = "/dev/shm"
	GaveOutHostOOM      = "host-oom"
)

// Clause continues a sentence that says what the limit was. It is empty for nil.
func (b *Bottleneck) Clause() string {
	if b == nil {
		return ""
	}
	return "; what gave out is " + b.Name + ": " + b.Evidence
}
