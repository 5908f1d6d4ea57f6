// Package grammar generates pods. A Case is a set of features, from which both a pod and its expectations follow,
// so every case is a scenario that a healthy cluster passes.
package grammar

import (
	"slices"

	"podchurn/internal/model"
)

// Slot is one of a pod's containers, or the pod itself.
type Slot int

// The slots. The containers come in the order in which they start, unless the sidecar is put last.
const (
	Sidecar Slot = iota
	Init
	SecondInit
	Main
	Second
	Pod
	slots
)

var slotNames = [slots]string{"sidecar", "init", "second-init", "main", "second", "pod"}

// String is also the container's name.
func (s Slot) String() string { return slotNames[s] }

func (s Slot) isInit() bool    { return s == Init || s == SecondInit }
func (s Slot) isRegular() bool { return s == Main || s == Second }

var containerSlots = []Slot{Sidecar, Init, SecondInit, Main, Second}

// Key is something that a container or a pod has one choice of.
type Key int

// The keys of a container, and then those of the pod.
const (
	Run Key = iota
	Term
	Limits
	Volume
	Stdio
	Readiness
	Liveness
	Startup
	PostStart
	PreStop
	Action

	RestartPolicy
	SidecarOrder
	MoreContainers
	PIDNamespace
	FSGroup
	Grace
	Delete
	keys
)

var keyNames = [keys]string{
	"run", "term", "limits", "volume", "stdio", "readiness", "liveness", "startup", "postStart", "preStop", "action",
	"restartPolicy", "sidecar", "containers", "pidNamespace", "fsGroup", "grace", "delete",
}

func (k Key) String() string { return keyNames[k] }

// Choice is the value of a key. Empty is the default, and for Run it means that the slot has no container.
type Choice string

// What a container's program does.
const (
	stays       Choice = "stays"
	succeeds    Choice = "succeeds"
	fails       Choice = "fails"
	succeedsIn  Choice = "succeeds-later"
	failsIn     Choice = "fails-later"
	failsOnce   Choice = "fails-once"
	oom         Choice = "oom"
	missing     Choice = "missing-command"
	badMount    Choice = "bad-mount"
	handles     Choice = "handles"
	handlesSlow Choice = "handles-slowly"
)

// Its limits, volumes and streams.
const (
	usual       Choice = "usual"
	small       Choice = "small"
	cpuOnly     Choice = "cpu-only"
	memoryOnly  Choice = "memory-only"
	emptyDir    Choice = "emptyDir"
	tmpfs       Choice = "tmpfs"
	subPath     Choice = "subPath"
	configMap   Choice = "configMap"
	secret      Choice = "secret"
	token       Choice = "token"
	downwardAPI Choice = "downwardAPI"
	tty         Choice = "tty"
	noisy       Choice = "noisy"
)

// Its probes, hooks and actions.
const (
	tcp       Choice = "tcp"
	http      Choice = "http"
	exec      Choice = "exec"
	slow      Choice = "slow"
	sleeps    Choice = "sleep"
	hangs     Choice = "hangs"
	execFails Choice = "exec-fails"
	execStdin Choice = "exec-stdin"
	execTTY   Choice = "exec-tty"
	execMany  Choice = "exec-many"
	execOpen  Choice = "exec-left-open"
	logs      Choice = "logs"
	attach    Choice = "attach"
	get       Choice = "get"
)

// The pod's own choices. Those of Delete are triggers.
const (
	always    Choice = "Always"
	onFailure Choice = "OnFailure"
	last      Choice = "last"
	twoMore   Choice = "two-more"
	shared    Choice = "shared"
	set       Choice = "set"
	long      Choice = "30s"
	short     Choice = "5s"
	// cut is a long grace period that the delete replaces with one second.
	cut Choice = "cut"

	afterSettled = Choice(model.AfterSettled)
	afterBinding = Choice(model.AfterBinding)
	afterSandbox = Choice(model.AfterSandbox)
	afterRun     = Choice(model.AfterRun)
	afterStart   = Choice(model.AfterStart)
	afterReady   = Choice(model.AfterReady)
	afterExit    = Choice(model.AfterExit)
)

// In each of these lists, the simplest choice is first.
var (
	runChoices = [slots][]Choice{
		Sidecar:    {stays, failsOnce, missing},
		Init:       {succeeds, succeedsIn, failsOnce, fails, stays, missing},
		SecondInit: {succeeds, succeedsIn, fails},
		Main:       {stays, succeeds, fails, succeedsIn, failsIn, failsOnce, oom, missing, badMount},
		Second:     {stays, succeeds, fails, succeedsIn, failsIn, failsOnce, oom, missing, badMount},
	}
	choices = [keys][]Choice{
		Term:      {handles, handlesSlow, succeeds},
		Limits:    {usual, memoryOnly, small, cpuOnly},
		Volume:    {emptyDir, tmpfs, subPath, configMap, secret, token, downwardAPI},
		Stdio:     {noisy, tty},
		Readiness: {tcp, http, exec, fails},
		Liveness:  {tcp, http, exec, fails},
		Startup:   {tcp, http, exec},
		PostStart: {exec, slow, fails, missing},
		PreStop:   {exec, http, sleeps, fails, hangs},
		Action:    {exec, execFails, execStdin, execTTY, execMany, execOpen, logs, attach, get},

		RestartPolicy:  {onFailure, always},
		SidecarOrder:   {last},
		MoreContainers: {twoMore},
		PIDNamespace:   {shared},
		FSGroup:        {set},
		Grace:          {long, short, cut},
		Delete:         {afterSettled, afterStart, afterBinding, afterSandbox, afterRun, afterReady, afterExit},
	}
)

// choicesOf is empty for a key that the slot does not have.
func choicesOf(slot Slot, key Key) []Choice {
	switch {
	case (slot == Pod) != (key >= RestartPolicy):
		return nil
	case key == Run:
		return runChoices[slot]
	case slot.isInit() && key >= Readiness && key <= PreStop:
		// The API server refuses probes and hooks on a plain init container.
		return nil
	}
	return choices[key]
}

// Feature is one choice that differs from the default.
type Feature struct {
	Slot   Slot
	Key    Key
	Choice Choice
}

// String is such as "main.volume=secret" or "restartPolicy=Always". Histories and results store it.
func (f Feature) String() string {
	text := f.Key.String() + "=" + string(f.Choice)
	if f.Slot == Pod {
		return text
	}
	return f.Slot.String() + "." + text
}

// allFeatures lists every feature of the grammar.
var allFeatures = func() (all []Feature) {
	for slot := range slots {
		for key := range keys {
			for _, choice := range choicesOf(slot, key) {
				all = append(all, Feature{Slot: slot, Key: key, Choice: choice})
			}
		}
	}
	return all
}()

func isOneOf(choice Choice, others ...Choice) bool { return slices.Contains(others, choice) }
