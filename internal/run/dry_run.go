package run

import (
	"maps"
	"slices"

	"podchurn/internal/scenario"
)

// DryRun returns the objects that a run would create, and its pods as the API server would store them,
// with secrets redacted. It creates nothing.
func DryRun(stops Stops, target Cluster, config *Config) ([]scenario.Object, error) {
	config.Plan.DryRun = true
	s := &session{config: config, stops: stops}
	if err := s.prepare(target); err != nil {
		return nil, err
	}
	maxInFlight, _ := s.maxInFlight(capacityShare, s.preflight.Environment.Nodes, s.mix())
	config.Terminal.Banner(config.Plan.RunID, config.Simulated, &s.preflight.Environment, "a dry run: nothing is created", maxInFlight, "")
	s.showNotes()
	for _, name := range slices.Sorted(maps.Keys(s.preflight.Skipped)) {
		config.Terminal.Note(name + " would be skipped: " + s.preflight.Skipped[name])
	}
	objects := slices.Clone(s.preflight.Made)
	for _, prepared := range s.preflight.Scenarios {
		objects = append(objects, s.preflight.Admitted[prepared.Key()])
	}
	for _, control := range s.preflight.Controls {
		objects = append(objects, control)
	}
	if s.preflight.Agent != nil {
		objects = append(objects, s.preflight.Agent)
	}
	for i := range objects {
		objects[i] = s.redactor.Object(objects[i])
	}
	return objects, nil
}
