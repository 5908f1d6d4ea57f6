package model

import "strings"

// IsLegacyCleanupError recognises a clean-up's run error in a file of an earlier release, which marks it only by
// these words. It is for the code that reads such files; everything else goes by the typed fields.
func IsLegacyCleanupError(message string) bool {
	return strings.Contains(message, "still on the cluster: ") || strings.Contains(message, "the clean-up did not finish ")
}
