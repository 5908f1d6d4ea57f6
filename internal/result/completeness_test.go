package result

import (
	"strings"
	"testing"
)

func TestVersion1LacksNothing(t *testing.T) {
	if missing := must(Load(stored)).missingData(); len(missing) > 0 {
		t.Error(missing)
	}
}

func TestAKilledShardWithATornLogMerges(t *testing.T) {
	killed := edited(t, LatencyFile, torn)
	summary := must(LoadSummary(killed))
	summary.Finished, summary.Shard = false, must(LoadSummary(asShard(t, `{"index":1,"of":2}`))).Shard
	if err := (&Store{Dir: killed}).WriteSummary(summary); err != nil {
		t.Fatal(err)
	}
	merged, err := LoadAll([]string{asShard(t, `{"index":0,"of":2}`), killed}, func(*Summary) {})
	if err != nil || merged.Summary.Finished || strings.Contains(strings.Join(merged.Summary.RunErrors, ""), "incomplete") {
		t.Errorf("%+v, %v", merged, err)
	}
}
