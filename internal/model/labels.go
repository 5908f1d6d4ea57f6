package model

// Labels on everything that a run creates.
const (
	RunLabel   = "podchurn/run"
	ShardLabel = "podchurn/shard"
	// ProcessLabel keeps apart two runs that share an id and a namespace.
	ProcessLabel  = "podchurn/process"
	ScenarioLabel = "podchurn/scenario"
	// HelperLabel marks the pods that belong to no load: the canary, other preflight pods and the node agents.
	HelperLabel = "podchurn/canary"
	AgentLabel  = "podchurn/agent"
	// ControlLabel marks the control pods, which are judged and not counted.
	ControlLabel = "podchurn/control"
)
