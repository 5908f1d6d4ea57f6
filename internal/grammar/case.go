package grammar

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"podchurn/internal/model"
)

// maxDelay bounds the time from a delete's trigger to the delete.
const maxDelay = 5 * time.Minute

// Case is one pod, with the moment of its delete and of its fault. Its methods return changed copies, which are
// always valid. The zero value is one container that runs until it is deleted.
type Case struct {
	chosen [slots][keys]Choice
	// delay counts from the trigger that Delete names.
	delay time.Duration
	chaos model.FaultPlan
}

// run is what a slot's program does, or "" if there is none. The main container is always there.
func (c *Case) run(slot Slot) Choice {
	if slot == Main && c.chosen[Main][Run] == "" {
		return stays
	}
	return c.chosen[slot][Run]
}

// Features lists what sets the case apart from the zero value, but for its delay and its fault.
func (c Case) Features() (features []Feature) {
	for slot := range slots {
		for key, choice := range c.chosen[slot] {
			if choice != "" {
				features = append(features, Feature{Slot: slot, Key: Key(key), Choice: choice})
			}
		}
	}
	return features
}

func (c *Case) has(f Feature) bool { return c.chosen[f.Slot][f.Key] == f.Choice }

// with adds a feature, and the container that it is on. Whatever cannot go with the others is dropped, which may be
// that feature itself. An empty choice removes one.
func (c Case) with(f Feature) Case {
	if f.Slot != Pod && f.Choice != "" && c.run(f.Slot) == "" {
		c.chosen[f.Slot][Run] = runChoices[f.Slot][0]
	}
	c.chosen[f.Slot][f.Key] = f.Choice
	c.normalise()
	return c
}

// Delete is when the pod is deleted.
func (c Case) Delete() model.DeletePlan {
	if c.chosen[Pod][Delete] == "" {
		return model.DeletePlan{After: model.AfterSettled}
	}
	return model.DeletePlan{After: model.DeleteTrigger(c.chosen[Pod][Delete]), Delay: model.Duration(c.delay)}
}

// DeletedAt returns the case with its delete that long after a trigger, and false if its pod cannot be timed by that one.
func (c Case) DeletedAt(trigger model.DeleteTrigger, delay time.Duration) (Case, bool) {
	f := Feature{Slot: Pod, Key: Delete, Choice: Choice(trigger)}
	if !slices.Contains(choices[Delete], f.Choice) {
		return c, false
	}
	c.delay = delay
	c = c.with(f)
	return c, c.has(f)
}

// Kept returns the case with its delete as soon as it has met its expectations.
func (c Case) Kept() Case { return c.with(Feature{Slot: Pod, Key: Delete}) }

// Chaos is the pod's fault, or zero.
func (c Case) Chaos() model.FaultPlan { return c.chaos }

// WithChaos returns the case with this fault, or with none.
func (c Case) WithChaos(fault model.FaultPlan) Case {
	c.chaos = fault
	c.normalise()
	return c
}

// Words describes the case, one feature a word.
func (c Case) Words() (words []string) {
	for _, f := range c.Features() {
		word := f.String()
		if f.Key == Delete && c.delay > 0 {
			word += "+" + c.delay.String()
		}
		words = append(words, word)
	}
	if c.chaos.Fault != "" {
		words = append(words, fmt.Sprintf("chaos=%s@%s", c.chaos.Fault, c.chaos.While))
	}
	return words
}

func (c Case) String() string { return strings.Join(c.Words(), " ") }

// storedCase is a case in a history.
type storedCase struct {
	Features []string        `json:"features"`
	Delay    model.Duration  `json:"delay,omitempty"`
	Chaos    model.FaultPlan `json:"chaos,omitzero"`
}

var featuresByName = func() map[string]Feature {
	byName := map[string]Feature{}
	for _, f := range allFeatures {
		byName[f.String()] = f
	}
	return byName
}()

// MarshalJSON implements json.Marshaler.
func (c Case) MarshalJSON() ([]byte, error) {
	stored := storedCase{Features: []string{}, Delay: model.Duration(c.delay), Chaos: c.chaos}
	for _, f := range c.Features() {
		stored.Features = append(stored.Features, f.String())
	}
	return json.Marshal(stored)
}

// UnmarshalJSON accepts only the grammar's own features, so a history cannot choose what a pod runs.
func (c *Case) UnmarshalJSON(data []byte) error {
	var stored storedCase
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*c = Case{delay: time.Duration(stored.Delay), chaos: stored.Chaos}
	for _, name := range stored.Features {
		f, isKnown := featuresByName[name]
		if !isKnown {
			return fmt.Errorf("no feature is called %q", name)
		}
		c.chosen[f.Slot][f.Key] = f.Choice
	}
	c.normalise()
	return nil
}
