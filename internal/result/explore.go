package result

// Explore is what podchurn explore has covered and found.
type Explore struct {
	// Pods counts those that this run generated. The result's other pods tried a finding again.
	Pods int `json:"pods"`
	// Before is what the history had when the run began, and After what it has now.
	Before Learned `json:"before"`
	After  Learned `json:"after"`
	// Unsupported says, by feature, why the cluster cannot run it.
	Unsupported map[string]string `json:"unsupported,omitempty"`
	// Avoided describes the pods that were left out, because they would show a finding again.
	Avoided  []string    `json:"avoided,omitempty"`
	Findings []Discovery `json:"findings"`
	// Gone has the findings of earlier runs that no longer show.
	Gone []Discovery `json:"gone,omitempty"`
}

// Learned sums up a history.
type Learned struct {
	Pods     int     `json:"pods"`
	Seconds  float64 `json:"seconds"`
	Pairs    int     `json:"pairs"`
	Paths    int     `json:"paths"`
	Messages int     `json:"messages"`
}

// Discovery is one finding, and the minimal pod that is known to show it.
type Discovery struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Stored says that an earlier run found it.
	Stored bool `json:"stored,omitempty"`
	// After is how many pods the run had generated when it showed.
	After int `json:"after,omitempty"`
	// First has the features of the pod that showed it first, and Features those of the minimal one.
	First    []string `json:"first,omitempty"`
	Features []string `json:"features"`
	// Shrunk is false if the finding did not repeat, or the run ended first.
	Shrunk bool `json:"shrunk"`
	// Again counts the later pods with just those features, and OnDefault those on the default runtime.
	Again     Count `json:"again"`
	OnDefault Count `json:"onDefault"`
	// Folder has its scenario.yaml and its bug report, within the result's folder. Command runs that scenario.
	Folder  string `json:"folder,omitempty"`
	Command string `json:"command,omitempty"`
}
