package model

// Labels on everything that a run creates.
const (
	RunLabel   = "podchurn/run"
	ShardLabel = "podchurn/shard"
	// ProcessLabel keeps apart two runs that share an id and a namespace.
	ProcessLabel  = "podchurn/process"
	ScenarioLabel = "podchurn/scenario"
	// CanaryLabel marks the pods that belong to no load. Agents have it too.
	CanaryLabel = "podchurn/canary"
	AgentLabel  = "podchurn/agent"
	// ControlLabel marks the control pods, which are judged and not counted.
	ControlLabel = "podchurn/control"
)
