package result

// Limit is what kept a run or a step from its rate. It is the value of limitedBy in size.json.
type Limit string

// The limits of any run.
const (
	LimitNode      Limit = "node"
	LimitInFlight  Limit = "cap"
	LimitQuota     Limit = "quota"
	LimitScheduler Limit = "scheduler"
	LimitAPI       Limit = "api-server"
	LimitGenerator Limit = "podchurn"
)

// The limits that only podchurn size reports.
const (
	LimitViolation Limit = "violation"
	LimitIdle      Limit = "idle-latency"
	LimitMaxQPS    Limit = "max-qps"
	LimitUnknown   Limit = "unfinished"
	LimitRoom      Limit = "room"
	LimitTarget    Limit = "target"
	// LimitNotMeasured is the rate's limit where only waves were measured.
	LimitNotMeasured Limit = "not-measured"
)
