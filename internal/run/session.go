package run

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podchurn/internal/cluster"
	"podchurn/internal/model"
	"podchurn/internal/room"
)

const (
	// capShare of the room is the default cap: a full node's refusals would hide its runtime.
	capShare   = 0.8
	defaultCap = 100
	// abortTimeout is all the time that the deletes get after a second signal.
	abortTimeout = 2 * time.Second
)

// session is a run's stay on a cluster, from preflight to sweep. It can carry several loads.
type session struct {
	config    *Config
	cluster   Cluster
	stops     Stops
	preflight *cluster.PreflightResult
	// notesShown counts the preflight's notes that the terminal has had.
	notesShown int
}

// prepare does the preflight up to the canary.
func (s *session) prepare() error {
	preflight, err := s.cluster.Prepare(s.stops.Interrupt, s.config.Plan)
	if err != nil {
		return err
	}
	s.preflight = preflight
	preflight.Notes = slices.Concat(s.config.Notes, preflight.Notes)
	preflight.Environment.Podchurn = s.config.Version
	return s.checkScenarios()
}

func (s *session) checkScenarios() error {
	if len(s.preflight.Scenarios) > 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(s.preflight.Skipped)))
	return fmt.Errorf("no chosen scenario can run here (%s: %s).\nPass another --scenario", first, s.preflight.Skipped[first])
}

// begin says where the pods will go, and then sends the canary.
func (s *session) begin(load string, maxInFlight int) error {
	c, env := s.config, &s.preflight.Environment
	c.Terminal.Banner(c.Plan.RunID, c.Simulated, env, load, maxInFlight, c.CleanupCommand)
	s.showNotes()
	if c.NoCanary {
		return nil
	}
	if err := s.cluster.Canary(s.stops.Interrupt, c.Plan, s.preflight); err != nil {
		return err
	}
	s.showNotes()
	return s.checkScenarios()
}

func (s *session) showNotes() {
	for _, note := range s.preflight.Notes[s.notesShown:] {
		s.config.Terminal.Note(note)
	}
	s.notesShown = len(s.preflight.Notes)
}

// maxInFlight is this process's cap, and what set it.
func (s *session) maxInFlight(share float64) (int, model.CapSource) {
	fits, source := s.preflight.Room()
	byRoom := defaultCap
	if fits != room.Unlimited {
		byRoom = int(share * float64(fits))
	}
	// Shards in one namespace share its quota, and those with their own do not.
	if shard := s.config.Plan.Shard; shard != nil && (source != model.CapFromQuota || s.config.Plan.Namespace != "") {
		byRoom = ShareOf(byRoom, shard)
	}
	switch asked := s.config.Load.MaxInFlight; {
	case asked == 0:
		return max(byRoom, 1), source
	case asked >= byRoom && source != model.CapFromDefault:
		return asked, source
	default:
		return asked, model.CapFromFlag
	}
}

func namesOf(nodes []room.Node) []string {
	names := make([]string, len(nodes))
	for i := range nodes {
		names[i] = nodes[i].Name
	}
	return names
}

// ShareOf is a shard's part of a whole number. The parts add up to it.
func ShareOf(whole int, shard *model.Shard) int {
	return (whole + shard.Of - 1 - shard.Index) / shard.Of
}

func (s *session) terms() model.JudgeConfig {
	c := s.config
	terms := model.JudgeConfig{
		Version: model.RecordingVersion, RunID: c.Plan.RunID, Simulated: c.Simulated, Scenarios: map[string]model.Expect{},
		RuntimeClass: s.preflight.Environment.RuntimeClass, KubeletVersion: s.preflight.KubeletVersion, Events: s.preflight.WatchesEvents,
		StartTimeout: model.Duration(c.Plan.StartTimeout), DeleteTimeout: model.Duration(c.DeleteTimeout),
	}
	if c.ExpectClass != "" {
		terms.RuntimeClass = c.ExpectClass
	}
	for _, kind := range s.preflight.Scenarios {
		terms.Scenarios[kind.Name] = kind.Expect
	}
	return terms
}

// Token returns a few random letters and digits, for names that must not clash.
func Token() string {
	const lowest, span = 36 * 36 * 36 * 36, 35 * 36 * 36 * 36 * 36
	return strconv.FormatInt(lowest+rand.Int64N(span), 36) //nolint:gosec // It is no secret.
}

// sweep removes whatever is left. It returns what stays as a mishap, or "".
func (s *session) sweep() (model.Swept, string) {
	swept, err := model.Swept{}, s.stops.Abort.Err()
	if err == nil {
		swept, err = s.cluster.Sweep(s.stops.Abort, s.config.DeleteTimeout)
	}
	if s.stops.Abort.Err() != nil {
		ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
		defer cancel()
		swept, err = s.cluster.Sweep(ctx, 0)
	}
	switch {
	case err != nil:
		return swept, fmt.Sprintf("the clean-up did not finish (%v); finish it with: %s", err, s.config.CleanupCommand)
	case len(swept.Left) > 0:
		const shown = 3
		names := strings.Join(swept.Left[:min(len(swept.Left), shown)], ", ")
		if len(swept.Left) > shown {
			names += fmt.Sprintf(" and %d more", len(swept.Left)-shown)
		}
		return swept, fmt.Sprintf("still on the cluster: %s; remove them with: %s (add --force if they are stuck)", names, s.config.CleanupCommand)
	}
	return swept, ""
}

// giveUp ends a session whose preflight failed.
func (s *session) giveUp(cause error) error {
	if _, mishap := s.sweep(); mishap != "" {
		s.config.Terminal.Note(mishap)
	}
	return cause
}

// DryRun returns the pods as the cluster would store them, and creates nothing.
func DryRun(stops Stops, target Cluster, config *Config) ([]*corev1.Pod, error) {
	config.Plan.DryRun = true
	s := &session{config: config, cluster: target, stops: stops}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	maxInFlight, _ := s.maxInFlight(capShare)
	config.Terminal.Banner(config.Plan.RunID, config.Simulated, &s.preflight.Environment, "a dry run: nothing is created", maxInFlight, "")
	s.showNotes()
	for _, name := range slices.Sorted(maps.Keys(s.preflight.Skipped)) {
		config.Terminal.Note(name + " would be skipped: " + s.preflight.Skipped[name])
	}
	var pods []*corev1.Pod
	for _, kind := range s.preflight.Scenarios {
		pods = append(pods, s.preflight.Admitted[kind.Name])
	}
	return pods, nil
}
