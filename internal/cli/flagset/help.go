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

// HelpOf describes a flag.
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
	help.Usage = described.GetUsage()
	help.Variables = described.GetEnvVars()
	if described.TakesValue() {
		if quoted := quotedPlaceholder.FindStringSubmatch(help.Usage); quoted != nil {
			help.Placeholder = quoted[1]
			help.Usage = strings.Replace(help.Usage, quoted[0], quoted[1], 1)
		}
		help.Synopsis += " " + cmp.Or(help.Placeholder, "VALUE")
	}
	help.Preset = strings.Trim(described.GetDefaultText(), `"`)
	switch help.Preset {
	case "false":
		help.Preset = ""
	case "true":
		help.Preset = "on; " + spellings[0] + "=false turns it off"
	}
	return help
}

// WithDashes spells a flag's name as users type it.
func WithDashes(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
