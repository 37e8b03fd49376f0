// Package cronline keeps from the cron library the lines that it does not refuse by itself.
package cronline

import (
	"slices"
	"strings"
)

// IsSafe reports whether the library may be given a line. It panics at a zone that no space follows, and searches
// each second of five years for a field of only commas. No line of ours names its own zone.
func IsSafe(line string) bool {
	isEmpty := func(field string) bool { return strings.Trim(field, ",") == "" }
	return !strings.Contains(line, "=") && !slices.ContainsFunc(strings.Fields(line), isEmpty)
}
