// Package runtimes has what is particular to each container runtime: its messages and its exit codes.
package runtimes

import "regexp"

// Profile is what podchurn knows of one runtime. A pod runs on two: a CRI runtime, and a shim or an OCI runtime.
type Profile struct {
	Name string
	// idScheme opens the containerID of a CRI runtime's containers. It is empty for what runs under that.
	idScheme  string
	isolation Isolation

	// badCommand matches the error for a command or a user that the image lacks, or that cannot be executed.
	badCommand *regexp.Regexp
	// deadShim matches the error for a shim or an agent that has died.
	deadShim *regexp.Regexp
	// cancelledStart matches what a start leaves when the kubelet cancels its call, beside "context canceled".
	cancelledStart *regexp.Regexp
	// backtrace opens the stack trace at the end of an error. Its symbols say nothing of the cause.
	backtrace string

	// deadSandbox is the exit of each container of a sandbox that has died.
	deadSandbox *Exit
	// lostExit is the exit that the runtime makes up for a container whose end it did not save.
	lostExit *Exit
	// signalledInit is the exit of a container that got SIGTERM before it had become its program.
	signalledInit *Exit
}

// Exit is an exit code, with the reason that the status gives for it.
type Exit struct {
	Code   int32
	Reason string
}

// DeadVMCode is what both of Kata's shims report for the containers of a VM that has died.
const DeadVMCode = 255

var (
	// kata-agent looks for the command, whichever shim asks it to.
	agentBadCommand = regexp.MustCompile(`the file .* was not found`)
	deadVM          = &Exit{DeadVMCode, "Error"}
)

var profiles = []*Profile{
	{
		Name:       "containerd",
		idScheme:   "containerd://",
		badCommand: regexp.MustCompile(`no command specified|no users found`),
		deadShim:   regexp.MustCompile(`ttrpc`),
		// It kills the command that it was starting the shim with.
		cancelledStart: regexp.MustCompile(`failed to start shim: start failed: : signal: killed`),
		// It acts on a container first and saves its status afterwards, so a kill in between loses the exit.
		lostExit: &Exit{255, "Unknown"},
	},
	{
		Name:       "CRI-O",
		idScheme:   "cri-o://",
		badCommand: regexp.MustCompile(`no command specified|unable to find user`),
		deadShim:   regexp.MustCompile(`ttrpc`),
	},
	{
		// crun stands in its place with CRI-O.
		Name:       "runc",
		isolation:  Host,
		badCommand: regexp.MustCompile(`\bexec: \\*"|executable file .*not found|exec format error|exec container process|unable to find user`),
		// runc's init is a Go program until it executes the command.
		signalledInit: &Exit{2, "Error"},
	},
	{
		Name:        "Kata's Go shim",
		isolation:   VM,
		badCommand:  agentBadCommand,
		deadShim:    regexp.MustCompile(`(?i)dead agent`),
		backtrace:   "Stack backtrace:",
		deadSandbox: deadVM,
	},
	{
		Name:        "Kata's runtime-rs",
		isolation:   VM,
		badCommand:  agentBadCommand,
		backtrace:   "Stack backtrace:",
		deadSandbox: deadVM,
	},
}
