//go:build v8

package jsworker

// Each of these packages registers ops for a part of the prelude.
import (
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/flowops"
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/nodeops"
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/webops"
)
