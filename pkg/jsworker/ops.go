//go:build v8

package jsworker

// Each of these packages registers ops for a part of the prelude.
import (
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/ops/node"
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/ops/web"
	_ "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/ops/workflow"
)
