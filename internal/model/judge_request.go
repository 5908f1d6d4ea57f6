package model

// JudgeRequest is something that the judge needs done for a pod, since it does no I/O itself. It may ask more than
// once. In a replay nobody listens: the recording has the answers.
type JudgeRequest int

// The requests.
const (
	// ReadPod asks for a GET of the pod, to rule out a watch that lags.
	ReadPod JudgeRequest = iota
	// InjectFault asks for an attempt at the pod's fault.
	InjectFault
	// FetchLog asks for the pod's lines of the runtime's log.
	FetchLog
	// KeepTestPod asks that one pod be kept until it starts, because the pod's node has lately started none.
	KeepTestPod
	// SendControlPod asks for a control pod on the pod's node.
	SendControlPod
)
