package result

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"podchurn/internal/model"
)

func storeOf(t *testing.T, names ...string) *Store {
	t.Helper()
	store := must(Create(t.TempDir()))
	err := store.StartPods()
	rows := NewPodRows(func(rows []byte) { err = errors.Join(err, store.AddPods(rows)) })
	for _, name := range names {
		rows.Add(&model.PodState{Name: name})
		rows.Flush()
	}
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func namesIn(t *testing.T, dirs ...string) (names []string) {
	t.Helper()
	copied := must(Create(t.TempDir()))
	err := errors.Join(copied.copyPods(dirs), eachRow(filepath.Join(copied.Dir, PodsFile), func(row []string, _ bool) error {
		names = append(names, row[0])
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestCellsStayText(t *testing.T) {
	got := namesIn(t, storeOf(t, "=1+1", " @cmd", "-2", "\tx", "a,\"b\"\nc", "plain").Dir)
	if want := []string{"name", "'=1+1", "' @cmd", "'-2", "'\tx", "a,\"b\"\nc", "plain"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestTornBatchCostsOnlyItsOwnRows(t *testing.T) {
	torn := storeOf(t, "a", "b")
	path := filepath.Join(torn.Dir, PodsFile)
	if err := os.Truncate(path, must(os.Stat(path)).Size()-20); err != nil {
		t.Fatal(err)
	}
	if got := namesIn(t, torn.Dir, stored, storeOf(t, "c").Dir); !slices.Equal(got, []string{"name", "a", "c"}) {
		t.Errorf("%q", got)
	}
}
