package result

// Limit is what kept a run from its rate.
type Limit string

// The limits. They are also the values of limitedBy in size.json.
const (
	LimitNode      Limit = "node"
	LimitCap       Limit = "cap"
	LimitQuota     Limit = "quota"
	LimitScheduler Limit = "scheduler"
	LimitAPI       Limit = "api-server"
	LimitGenerator Limit = "podchurn"
)

// Limits that only a search has, beside those of a run.
const (
	LimitViolation Limit = "violation"
	LimitIdle      Limit = "idle-latency"
	LimitMaxQPS    Limit = "max-qps"
	LimitUnknown   Limit = "unfinished"
	LimitRoom      Limit = "room"
	LimitTarget    Limit = "target"
	// LimitNotMeasured stands for the rate where only waves were asked about.
	LimitNotMeasured Limit = "not-measured"
)
