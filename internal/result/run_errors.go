package result

import (
	"slices"

	"podchurn/internal/model"
)

// AddCleanupError records a run error of the clean-up.
func (s *Summary) AddCleanupError(message string) {
	s.RunErrors = append(s.RunErrors, message)
	s.CleanupErrors = append(slices.Clip(s.CleanupErrors), message)
}

// LoadErrors returns the run errors that may have affected the load: all but the clean-up's.
func (s *Summary) LoadErrors() []string {
	return slices.DeleteFunc(slices.Clone(s.RunErrors), func(message string) bool {
		return slices.Contains(s.CleanupErrors, message)
	})
}

// migrateCleanupErrors fills in the key that earlier releases did not write.
func (s *Summary) migrateCleanupErrors() {
	if s.CleanupErrors != nil {
		return
	}
	for _, message := range s.RunErrors {
		if model.IsLegacyCleanupError(message) {
			s.CleanupErrors = append(s.CleanupErrors, message)
		}
	}
}
