package servecmd

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

const referenceFile = "../../../docs/cli.md"

var update = flag.Bool("update", false, "rewrite docs/cli.md")

const referenceIntroduction = `<!-- Written by "make docs" from the help in internal/cli. Edit that, not this. -->
# Command line

~~~
nativesandbox [--root DIR] COMMAND [FLAG...] [ARG...]
~~~

Flags go before or after a command's arguments, except that all after the NAME of ´exec´, the CMD of ´run´ or the FILE
of ´js´ belongs to the program. A flag beats its variable. Results go to stdout, and progress and reasons to stderr.

A SIZE needs a unit: ´512MiB´, ´512Mi´, ´512m´ and ´512MB´ are the same, all binary and in any letter case.
A DURATION needs one too: ´500ms´, ´30s´, ´5m´ or ´2h´.

´exec´, ´run´ and ´js´ exit as their sections say. The other commands exit with 0, with 1 after a failure, or with 2
for a wrong call.

## Global flags

`

func TestReferenceIsCurrent(t *testing.T) {
	want := reference(NewApp().App)
	if *update {
		if err := os.WriteFile(referenceFile, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referenceFile); string(got) != want {
		t.Errorf("docs/cli.md is stale, as after any change to a command, a flag or its help: "+
			"run `make docs` and commit the result (read error: %v)", err)
	}
}

func reference(app *cli.App) string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntroduction, "´", "`"))
	writeFlags(&page, append(app.Flags, cli.HelpFlag, cli.VersionFlag))
	page.WriteString("## Commands\n\n")
	for _, command := range app.VisibleCommands() {
		fmt.Fprintf(&page, "- [`%s`](#%[1]s): %s\n", command.Name, escaped(command.Usage))
	}
	page.WriteString("\n")
	writeCommands(&page, "", app.VisibleCommands())
	return strings.TrimSpace(page.String()) + "\n"
}

func writeCommands(page *strings.Builder, parent string, commands []*cli.Command) {
	for _, command := range commands {
		name := parent + command.Name
		synopsis := "nativesandbox " + name
		if len(command.VisibleFlags()) > 0 {
			synopsis += " [FLAG...]"
		} else if len(command.Subcommands) > 0 {
			synopsis += " COMMAND"
		}
		synopsis = strings.TrimSpace(synopsis + " " + command.ArgsUsage)
		fmt.Fprintf(page, "### %s\n\n~~~\n%s\n~~~\n\n%s.", name, synopsis, sentence(command.Usage))
		for _, alias := range command.Aliases {
			fmt.Fprintf(page, " Also spelled `%s`.", alias)
		}
		page.WriteString("\n\n")
		writeDescription(page, command.Description)
		writeFlags(page, command.VisibleFlags())
		writeCommands(page, name+" ", command.VisibleCommands())
	}
}

// runOfLines matches lines that are all indented, which are examples, or all not.
var runOfLines = regexp.MustCompile(`(?m)(^ .*\n)+|(^\S.*\n)+`)

func writeDescription(page *strings.Builder, description string) {
	for _, lines := range runOfLines.FindAllString(description+"\n", -1) {
		if indent := lines[:len(lines)-len(strings.TrimLeft(lines, " "))]; indent != "" {
			fmt.Fprintf(page, "~~~%s~~~\n\n", strings.ReplaceAll("\n"+lines, "\n"+indent, "\n"))
		} else {
			page.WriteString(escaped(lines) + "\n")
		}
	}
}

func writeFlags(page *strings.Builder, flags []cli.Flag) {
	categories := map[string][]cli.Flag{}
	for _, flag := range flags {
		category := flag.(cli.CategorizableFlag).GetCategory()
		categories[category] = append(categories[category], flag)
	}
	for _, category := range slices.Sorted(maps.Keys(categories)) {
		if category != "" {
			fmt.Fprintf(page, "**%s**\n\n", strings.TrimSuffix(category, ":"))
		}
		for _, flag := range categories[category] {
			help := flagset.HelpOf(flag)
			fmt.Fprintf(page, "- `%s`: %s.", help.Synopsis, escaped(help.Usage))
			if help.Preset != "" {
				fmt.Fprintf(page, " Default: %s.", escaped(help.Preset))
			}
			for _, variable := range help.Variables {
				fmt.Fprintf(page, " Variable: `%s`.", variable)
			}
			page.WriteString("\n")
		}
		page.WriteString("\n")
	}
}

func sentence(text string) string { return escaped(strings.ToUpper(text[:1]) + text[1:]) }

var codeOrMarkup = regexp.MustCompile("`[^`]*`|[*<]")

// escaped keeps Markdown from taking help text for markup.
func escaped(text string) string {
	return codeOrMarkup.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) == 1 {
			return `\` + match
		}
		return match
	})
}
