package cli

import (
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

const firstSteps = "Start with these:\n\n" +
	"   nativesandbox doctor                  check that this host enforces limits\n" +
	"   nativesandbox run -- uname -a         run a command in a throwaway sandbox\n" +
	"   nativesandbox js hello.ts             run a module in a V8 isolate\n" +
	"   nativesandbox create job -m 256MiB    make a sandbox that stays\n" +
	"   nativesandbox exec -it job sh         open a shell in it\n\n" +
	"`nativesandbox COMMAND --help` explains a command. A SIZE or a DURATION needs its unit: 512MiB, 30s."

// flagLine is a flag's line in the help. The library's own spells a repeatable flag out four times.
func flagLine(flag cli.Flag) string {
	help := flagset.HelpOf(flag)
	line := help.Synopsis + "\t" + help.Usage
	if help.Preset != "" {
		line += " (default: " + help.Preset + ")"
	}
	for _, variable := range help.Variables {
		line += " [$" + variable + "]"
	}
	return line
}
