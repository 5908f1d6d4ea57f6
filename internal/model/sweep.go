package model

import "slices"

// Swept is what the clean-up found, by pod name.
type Swept struct {
	// Listed is false where the pods could not even be listed.
	Listed bool `json:"listed"`
	// Found was there when the sweep began, and Left still is.
	Found []string `json:"found,omitempty"`
	Left  []string `json:"left,omitempty"`
	// HelperPods counts those among Left that belong to no load.
	HelperPods int `json:"canaries,omitempty"`
	// Note says what the cluster has yet to finish by itself.
	Note string `json:"note,omitempty"`
}

// AddNote returns the notes with the sweep's own, if it has one. It does not change them.
func (s *Swept) AddNote(notes []string) []string {
	if s.Note == "" {
		return notes
	}
	return append(slices.Clip(notes), s.Note)
}
