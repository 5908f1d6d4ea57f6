package model

import (
	"cmp"
	"slices"
	"strings"

	"podchurn/internal/room"
)

// Environment is where a run took place. It holds no address and no credential.
type Environment struct {
	Podchurn     string         `json:"podchurn"`
	Context      string         `json:"context,omitempty"`
	Namespace    string         `json:"namespace,omitempty"`
	Server       string         `json:"serverVersion,omitempty"`
	RuntimeClass string         `json:"runtimeClass,omitempty"`
	Handler      string         `json:"handler,omitempty"`
	Overhead     room.Resources `json:"overhead,omitzero"`
	// GuestKernel is the kernel that the canary pod saw.
	GuestKernel string `json:"guestKernel,omitempty"`
	// VM is the canary pod's.
	VM    room.VM     `json:"vm,omitzero"`
	Nodes []room.Node `json:"nodes,omitempty"`
	// Versus has the classes that ran beside the one above, which is the class under test.
	Versus []Class `json:"versus,omitempty"`
}

// NoRuntimeClass is the name of the cluster's default runtime.
const NoRuntimeClass = "none"

// Class is a RuntimeClass, and what its canary saw.
type Class struct {
	Name        string         `json:"name"`
	Handler     string         `json:"handler,omitempty"`
	Overhead    room.Resources `json:"overhead,omitzero"`
	Sandbox     Sandbox        `json:"sandbox,omitempty"`
	GuestKernel string         `json:"guestKernel,omitempty"`
	VM          room.VM        `json:"vm,omitzero"`
}

// IsKata reports whether the name of the class or of its handler contains "kata".
func (c Class) IsKata() bool { return strings.Contains(c.Name+" "+c.Handler, "kata") }

// IsRemote reports whether each pod of the class is a paid VM in a cloud.
func (c Class) IsRemote() bool {
	words := c.Name + " " + c.Handler
	return strings.Contains(words, "remote") || strings.Contains(words, "peer")
}

// Classes lists the class under test, and then the others.
func (e *Environment) Classes() []Class {
	underTest := Class{
		Name:        cmp.Or(e.RuntimeClass, NoRuntimeClass),
		Handler:     e.Handler,
		Overhead:    e.Overhead,
		GuestKernel: e.GuestKernel,
		VM:          e.VM,
	}
	return append([]Class{underTest}, e.Versus...)
}

// ClassNames lists their names.
func (e *Environment) ClassNames() (names []string) {
	for _, class := range e.Classes() {
		names = append(names, class.Name)
	}
	return names
}

// ClassOf returns the class of a variant: "" is the one under test.
func (e *Environment) ClassOf(variant string) Class {
	classes := e.Classes()
	i := slices.IndexFunc(classes, func(class Class) bool { return class.Name == variant })
	return classes[max(i, 0)]
}
