package model

// RecordingVersion is the version of the recording format that this build writes.
const RecordingVersion = 3

// AnyScenario is the key in JudgeConfig.Scenarios for pods that name no scenario there.
const AnyScenario = "*"

// JudgeConfig is what a run's pods are judged by. It opens a recording.
type JudgeConfig struct {
	Version   int               `json:"version"`
	RunID     string            `json:"runId,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
	Scenarios map[string]Expect `json:"scenarios,omitempty"`
	// RuntimeClass is the class that every pod must have. Empty means any.
	RuntimeClass  string   `json:"runtimeClass,omitempty"`
	StartTimeout  Duration `json:"startTimeout"`
	DeleteTimeout Duration `json:"deleteTimeout"`
	// CanaryStart is how long a start took on idle nodes. It is zero with no canary.
	CanaryStart Duration `json:"canaryStart,omitempty"`
	// KubeletVersion is assumed for nodes that cannot be read.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// DriftAfter is the shortest load that is tested for drift. Zero tests none.
	DriftAfter Duration `json:"driftAfter,omitempty"`
	// Redacted says that what may be secret in users' pods was withheld as it was observed.
	Redacted bool `json:"redacted,omitempty"`
	// Events says whether Events are watched.
	Events bool `json:"events,omitempty"`
	// Stages says whether those include Started, without which no stage can be timed.
	Stages bool `json:"stages,omitempty"`
	// Versus names the other classes of the run. Each is the Variant of its pods' plans.
	Versus []string `json:"versus,omitempty"`
	// Lacks is what a recording of an earlier format does not hold.
	Lacks Omissions `json:"-"`
	// Trace names a pod whose whole timeline is wanted.
	Trace string `json:"-"`
	// Templates names the scenarios that are users' own pods. Their exit codes on SIGTERM are not known.
	Templates []string `json:"templates,omitempty"`
	// Controlled names the templates that have control pods beside them.
	Controlled []string `json:"controlled,omitempty"`
	// Tried names the scenarios whose preflight pod started before the load.
	Tried []string `json:"tried,omitempty"`
	// Agents names the nodes that were to have an agent.
	Agents []string `json:"agents,omitempty"`
	// Usage says that they were to sample what the long-lived processes use.
	Usage bool `json:"usage,omitempty"`
}

// Omissions are what a recording does not hold.
type Omissions struct {
	// Reads are the direct reads that confirm a timeout.
	Reads bool
	// NodeReasons say why a node is not ready.
	NodeReasons bool
	// End says whether the run finished.
	End bool
}
