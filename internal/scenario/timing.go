package scenario

import (
	"maps"
	"slices"
	"time"

	"podchurn/internal/input"
	"podchurn/internal/model"
)

// This file checks the keys that fix the moment of a scenario's delete and of its fault.

const (
	// MaxTries bounds the pods that one scenario adds to a check.
	MaxTries = 1000
	maxDelay = 10 * time.Minute
	maxAim   = 10
)

func (s *Scenario) checkTiming(document input.Value) error {
	if s.Tries < 0 || s.Tries > MaxTries {
		return document.Get("tries").Errorf("give a number of pods from 1 to %d", MaxTries)
	}
	if at := s.Delete.At; at != nil {
		place := document.Get("delete", "at")
		switch {
		case s.Delete.After != nil || s.Delete.Keep > 0 || s.Chaos.Fault != "":
			return place.Errorf("it times every pod's delete, so remove it, or delete.after, delete.keep and chaos")
		case !slices.Contains(model.DeleteTriggers, at.After):
			return place.Nearest("after").Errorf("after must be one of %v", model.DeleteTriggers)
		}
		return checkDelay(place, at.Delay, at.Aim)
	}
	switch place := document.Get("chaos"); {
	case s.Chaos == model.FaultPlan{}:
		return nil
	case model.FaultTargets[s.Chaos.Fault] == "":
		return place.Nearest("fault").Errorf("fault must be one of %v", slices.Sorted(maps.Keys(model.FaultTargets)))
	case !slices.Contains(model.FaultStages, s.Chaos.While):
		return place.Nearest("while").Errorf("while must be one of %v", model.FaultStages)
	default:
		return checkDelay(place, s.Chaos.Delay, s.Chaos.Aim)
	}
}

func checkDelay(place input.Value, delay model.Duration, aim float64) error {
	if time.Duration(delay) > maxDelay {
		return place.Get("delay").Errorf("give at most %s", model.Duration(maxDelay))
	}
	if !(aim >= 0 && aim <= maxAim) {
		return place.Get("aim").Errorf("give from 0 to %d times the usual start latency", maxAim)
	}
	return nil
}
