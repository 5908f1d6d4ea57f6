package verify

// WatchSignal is what a finding looks like in a watch of its pod. podchurn repro builds its kubectl script from it.
type WatchSignal int

// The signals.
const (
	NoSignal WatchSignal = iota
	// SignalExitCode is a termination with the finding's ExitCode.
	SignalExitCode
	// SignalCurrentExit is the termination in the container's current state.
	SignalCurrentExit
	// SignalCheckExit is a termination with the code by which a scenario reports a failed check.
	SignalCheckExit
	SignalStartTimeout
	SignalDeleteTimeout
	SignalTerminalAndReady
	SignalTerminalAndRunning
)
