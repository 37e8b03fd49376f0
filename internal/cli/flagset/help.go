package flagset

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

// Help is what --help, the shell completions and docs/cli.md say of a flag.
type Help struct {
	Synopsis, Placeholder, Usage, Preset string
	Variables                            []string
}

var quotedPlaceholder = regexp.MustCompile("`([^`]*)`")

func HelpOf(flag cli.Flag) Help {
	var spellings []string
	for _, name := range flag.Names() {
		spellings = append(spellings, WithDashes(name))
	}
	help := Help{Synopsis: strings.Join(spellings, ", ")}
	described, ok := flag.(cli.DocGenerationFlag)
	if !ok {
		return help
	}
	help.Usage, help.Variables = described.GetUsage(), described.GetEnvVars()
	if quoted := quotedPlaceholder.FindStringSubmatch(help.Usage); described.TakesValue() {
		if quoted != nil {
			help.Placeholder, help.Usage = quoted[1], strings.Replace(help.Usage, quoted[0], quoted[1], 1)
		}
		help.Synopsis += " " + cmp.Or(help.Placeholder, "VALUE")
	}
	if help.Preset = strings.Trim(described.GetDefaultText(), `"`); help.Preset == "false" {
		help.Preset = ""
	} else if help.Preset == "true" {
		help.Preset = "on; " + spellings[0] + "=false turns it off"
	}
	return help
}

func WithDashes(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
