// Package bundletest, once a test imports it, has programs bundled in the test's own process,
// so that no helper need be built.
package bundletest

import (
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle/compiler"
)

func init() { bundle.InProcess = compiler.Do }
