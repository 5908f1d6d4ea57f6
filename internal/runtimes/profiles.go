// Package runtimes has what is particular to each container runtime: its messages, its exit codes,
// what it has on a node, and when it releases that.
package runtimes

import (
	"regexp"
	"time"
)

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
	// routineWarning matches a warning that it logs for every healthy pod.
	routineWarning *regexp.Regexp
	// podNetwork matches the log line that has a sandbox's id, its pod's UID and its network namespace, in that order.
	podNetwork *regexp.Regexp

	// deadSandbox is the exit of each container of a sandbox that has died.
	deadSandbox *Exit
	// lostExit is the exit that the runtime makes up for a container whose end it did not save.
	lostExit *Exit
	// signalledInit is the exit of a container that got SIGTERM before it had become its program.
	signalledInit *Exit

	layout      Layout
	releaseWait time.Duration
	state       *stateFile
	// metricsSocket is where a shim serves its metrics, relative to the node's root, with %s for the sandbox's id.
	metricsSocket string

	// classNames matches the RuntimeClasses and handlers that have its limitations.
	classNames  *regexp.Regexp
	limitations []Limitation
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

	// QEMU has -name sandbox-ID, Cloud Hypervisor and OpenVMM the id in their API socket's path, and Firecracker --id or a
	// socket, with only the first half of the id under the Go shim.
	kataHypervisors = []string{`qemu-system-.+`, `qemu-kvm`, `cloud-hypervisor.*`, `firecracker.*`, `stratovirt`, `openvmm`}
	// virtiofsd has the id in its shared folder's path, and nydusd, which can take its place, in its sockets'.
	kataVirtiofsds = []string{`virtiofsd.*`, `nydusd`}
	kataJournal    = []string{"SYSLOG_IDENTIFIER=kata"}
	// Every shim has -id ID.
	shims = []string{`containerd-shim-.+`}
	// A shim's socket is named by a hash of its sandbox's id.
	shimSockets = []string{"run/containerd/s/*"}
)

const kataSharedFolders = "run/kata-containers/shared/sandboxes/*"

// profiles are of containerd 1.6 to 2.2, CRI-O 1.34, and Kata 3.31 and 4.1.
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
		layout: Layout{
			Daemons: []string{"containerd"},
			Shims:   shims,
			Sockets: shimSockets,
			Bundles: []string{
				"run/containerd/io.containerd.runtime.v2.task/k8s.io/*",
				// k3s, RKE2 and k0s keep its state one level down.
				"run/*/containerd/io.containerd.runtime.v2.task/k8s.io/*",
				"var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task/k8s.io/*",
			},
			// A sandbox's bundle is here with sandboxer = "shim".
			BareBundles: []string{"run/containerd/io.containerd.sandbox.controller.v1.shim/k8s.io/*"},
			// k3s and RKE2 give it a pipe, and write this file themselves.
			LogFiles:       []string{"var/lib/rancher/*/agent/containerd/containerd.log"},
			JournalMatches: []string{"_COMM=containerd"},
		},
	},
	{
		Name:       "CRI-O",
		idScheme:   "cri-o://",
		badCommand: regexp.MustCompile(`no command specified|unable to find user`),
		deadShim:   regexp.MustCompile(`ttrpc`),
		// It writes a sandbox's config.json only after the network is up.
		podNetwork: crioPodNetwork,
		layout: Layout{
			Daemons: []string{"crio"},
			// conmon links each container's id to its bundle, to keep the path of the attach socket short.
			Symlinks: []string{"run/crio/*"},
			// Each runc container has one, with -c ID.
			Conmons:        []string{"conmon"},
			Bundles:        []string{"run/containers/storage/overlay-containers/*/userdata"},
			JournalMatches: []string{"_COMM=crio"},
		},
		// It keeps a sandbox's folders and Kata's shim until garbage collection: three minutes on a busy node.
		releaseWait: 4 * time.Minute,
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
		Name: "Kata's Go shim",
		// A class that names no shim may be of either, and runtime-rs has these limitations too.
		classNames:  regexp.MustCompile(`kata`),
		limitations: []Limitation{noPortForward, noSubPath},
		isolation:   VM,
		badCommand:  agentBadCommand,
		deadShim:    regexp.MustCompile(`(?i)dead agent`),
		// It looks for devices and features that a node need not have.
		routineWarning: regexp.MustCompile(`Could not add /dev/\S+ to the devices cgroup|Block device not supported`),
		state:          &stateFile{path: "run/vc/sbs/%s/persist.json", read: readGoShimState},
		metricsSocket:  "run/vc/sbs/%s/shim-monitor.sock",
		backtrace:      "Stack backtrace:",
		deadSandbox:    deadVM,
		layout: Layout{
			Shims:          shims,
			Sockets:        shimSockets,
			Hypervisors:    kataHypervisors,
			Virtiofsds:     kataVirtiofsds,
			Folders:        []string{"run/vc/sbs/*", "run/vc/vm/*", "run/vc/firecracker/*", kataSharedFolders},
			JournalMatches: kataJournal,
		},
	},
	{
		Name:        "Kata's runtime-rs",
		classNames:  regexp.MustCompile(`runtime-rs|dragonball`),
		limitations: []Limitation{noResize},
		state:       &stateFile{path: "run/kata/%s/state.json", read: readRuntimeRSState},
		// It has no metricsSocket on purpose: with QEMU or Firecracker, a request for its metrics makes it panic, and ends the pod.
		// It says this of each of the CRI runtime's own annotations.
		routineWarning: regexp.MustCompile(`Annotation (io\.kubernetes\.|nerdctl/)\S+ not enabled`),
		isolation:      VM,
		badCommand:     agentBadCommand,
		backtrace:      "Stack backtrace:",
		deadSandbox:    deadVM,
		layout: Layout{
			// Dragonball is a part of the shim.
			Shims:          shims,
			Sockets:        shimSockets,
			Hypervisors:    kataHypervisors,
			Virtiofsds:     kataVirtiofsds,
			Folders:        []string{"run/kata/*", "run/kata/firecracker/*", kataSharedFolders},
			JournalMatches: kataJournal,
		},
	},
}
