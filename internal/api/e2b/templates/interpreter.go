package templates

import (
	_ "embed"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Interpreter names the template that the SDK of E2B's code interpreter asks for.
const Interpreter = "code-interpreter-v1"

//go:embed interpreter.sh
var interpreterScript string

// InstallInterpreter gives a sandbox of an image Python, with Jupyter's kernel, matplotlib and pandas, and Node.js.
func InstallInterpreter() sandbox.Command { return AsRoot(interpreterScript) }
