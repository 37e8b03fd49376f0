// Package version names this build.
package version

import (
	"runtime/debug"
	"strings"
)

// String is the tag or pseudo-version that Go recorded, without its "v".
func String() string {
	info, ok := debug.ReadBuildInfo()
	if ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "0.0.0-unknown" // built outside a git clone
}
