package main

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

const firstSteps = "Start with these:\n\n" +
	"   nativesandbox doctor                  check that this host enforces limits\n" +
	"   nativesandbox run -- uname -a         run a command in a throwaway sandbox\n" +
	"   nativesandbox js hello.ts             run a module in a V8 isolate\n" +
	"   nativesandbox create job -m 256MiB    make a sandbox that stays\n" +
	"   nativesandbox exec -it job sh         open a shell in it\n\n" +
	"`nativesandbox COMMAND --help` explains a command. A SIZE or a DURATION needs its unit: 512MiB, 30s."

func init() {
	appHooks = append(appHooks, func(app *cli.App) { app.Description = firstSteps })
	// The library's own spells a repeatable flag out four times.
	cli.FlagStringer = func(flag cli.Flag) string {
		help := helpOf(flag)
		line := help.synopsis + "\t" + help.usage
		if help.preset != "" {
			line += " (default: " + help.preset + ")"
		}
		for _, variable := range help.variables {
			line += " [$" + variable + "]"
		}
		return line
	}
}

// flagHelp is what --help, the shell completions and docs/cli.md say of a flag.
type flagHelp struct {
	synopsis, placeholder, usage, preset string
	variables                            []string
}

var quotedPlaceholder = regexp.MustCompile("`([^`]*)`")

func helpOf(flag cli.Flag) flagHelp {
	var spellings []string
	for _, name := range flag.Names() {
		spellings = append(spellings, withDashes(name))
	}
	help := flagHelp{synopsis: strings.Join(spellings, ", ")}
	described, ok := flag.(cli.DocGenerationFlag)
	if !ok {
		return help
	}
	help.usage, help.variables = described.GetUsage(), described.GetEnvVars()
	if quoted := quotedPlaceholder.FindStringSubmatch(help.usage); described.TakesValue() {
		if quoted != nil {
			help.placeholder, help.usage = quoted[1], strings.Replace(help.usage, quoted[0], quoted[1], 1)
		}
		help.synopsis += " " + cmp.Or(help.placeholder, "VALUE")
	}
	if help.preset = strings.Trim(described.GetDefaultText(), `"`); help.preset == "false" {
		help.preset = ""
	} else if help.preset == "true" {
		help.preset = "on; " + spellings[0] + "=false turns it off"
	}
	return help
}

func withDashes(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
