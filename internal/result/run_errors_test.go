package result

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"podchurn/internal/model"
	"podchurn/internal/stats"
)

func storeAndLoad(t *testing.T, s *Summary) *Summary {
	t.Helper()
	s.SchemaVersion = SchemaVersion
	s.Verdict = Inconclusive
	s.Counts = stats.NewCounts()
	dir := t.TempDir()
	file := must(os.Create(filepath.Join(dir, SummaryFile)))
	defer file.Close()
	if err := Encode(file, s); err != nil {
		t.Fatal(err)
	}
	return must(LoadSummary(dir))
}

func TestCleanupErrorsOfEarlierReleasesAreMigrated(t *testing.T) {
	old := &Summary{RunErrors: []string{"still on the cluster: a", "shard 1/2 is missing", "shard 1: the clean-up did not finish (EOF)"}}
	if got := storeAndLoad(t, old).LoadErrors(); !slices.Equal(got, []string{"shard 1/2 is missing"}) {
		t.Errorf("got %q", got)
	}
}

func TestCleanupErrorsSurviveStoringAndMergingWhateverTheirWords(t *testing.T) {
	s := &Summary{Shard: &model.Shard{Index: 0, Of: 1}, RunErrors: []string{"the run stopped early"}}
	s.AddCleanupError("any words")
	merged := must(merge([]*Result{{Summary: *storeAndLoad(t, s)}})).Summary
	if !slices.Equal(merged.LoadErrors(), []string{"shard 0: the run stopped early"}) {
		t.Errorf("load errors: %q", merged.LoadErrors())
	}
	if !slices.Equal(merged.CleanupErrors, []string{"shard 0: any words"}) {
		t.Errorf("clean-up errors: %q", merged.CleanupErrors)
	}
}
