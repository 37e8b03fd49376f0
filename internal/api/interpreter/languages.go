package interpreter

import (
	_ "embed"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// The languages of a context.
const (
	Python     = "python"
	JavaScript = "javascript"
	TypeScript = "typescript"
	Bash       = "bash"
)

var (
	//go:embed kernels/jupyter.py
	jupyterBridge string
	//go:embed kernels/charts.py
	chartReader string
	//go:embed kernels/supervisor.js
	supervisor string
	//go:embed kernels/evaluator.js
	nodeEvaluator string
	//go:embed kernels/evaluator.sh
	bashEvaluator string
)

// programs carry their source as arguments, so a sandbox needs no file of ours.
var programs = map[string][]string{
	Python:     {"python3", "-c", jupyterBridge, chartReader},
	JavaScript: {"node", "-e", supervisor, JavaScript, nodeEvaluator},
	TypeScript: {"node", "-e", supervisor, TypeScript, nodeEvaluator},
	Bash:       {"node", "-e", supervisor, Bash, bashEvaluator},
}

var aliases = map[string]string{"": Python, "py": Python, "js": JavaScript, "ts": TypeScript}

func languageNamed(asked string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(asked))
	if alias, isAlias := aliases[name]; isAlias {
		return alias, nil
	}
	if programs[name] == nil {
		return "", invalid("the language %.40q is not offered; use python, javascript, typescript or bash", asked)
	}
	return name, nil
}

func invalid(format string, args ...any) error {
	return api.Errorf(sandbox.ErrInvalid, format, args...)
}
