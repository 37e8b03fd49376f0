package servecmd

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	basecli "github.com/nativesandbox/nativesandbox/internal/cli"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// completeCommand stands in for the library's own completion, which appends a flag to the user's line
// and runs it. After `run --`, that starts the program.
func completeCommand(app *basecli.App) *cli.Command {
	return &cli.Command{
		Name:      "complete",
		Usage:     "print what the last WORD may become, for the shells' completion scripts",
		ArgsUsage: "-- WORD...",
		Hidden:    true,
		Action: func(c *cli.Context) error {
			sandboxes := func(root string) []string { return sandboxNames(c, root) }
			for _, candidate := range completions(app, c.Args().Slice(), sandboxes) {
				fmt.Println(candidate)
			}
			return nil
		},
	}
}

// completions returns lines of a word, then a tab and its meaning. If there are none, the shell offers files.
func completions(app *basecli.App, words []string, sandboxes func(root string) []string) (lines []string) {
	if len(words) == 0 {
		return nil
	}
	partial := words[len(words)-1]
	at := positionAfter(app, words[:len(words)-1])
	offer := func(word, meaning string) {
		if strings.HasPrefix(word, partial) {
			lines = append(lines, strings.TrimSpace(word+"\t"+meaning))
		}
	}
	offerSandboxes := func() {
		for _, name := range sandboxes(at.root) {
			offer(name, "")
		}
	}
	switch usage := strings.TrimPrefix(at.command.ArgsUsage, "["); {
	case at.inProgram:
	case at.valueOf == "sandbox":
		offerSandboxes()
	case at.valueOf != "":
	case strings.HasPrefix(partial, "-"):
		for _, flag := range slices.Concat(at.command.VisibleFlags(), app.VisibleFlags()) {
			offer(flagset.WithDashes(flag.Names()[0]), flagset.HelpOf(flag).Usage)
		}
	case len(at.command.Subcommands) > 0:
		for _, command := range at.command.VisibleCommands() {
			offer(command.Name, command.Usage)
		}
	case strings.HasPrefix(usage, "NAME") && (at.arguments == 0 || strings.HasPrefix(usage, "NAME...")):
		offerSandboxes()
	}
	return lines
}

// position is where an unfinished command line has got to.
type position struct {
	command   *cli.Command
	arguments int
	root      string
	valueOf   string // the flag whose value comes next
	inProgram bool   // the rest belongs to the user's program
}

func positionAfter(app *basecli.App, words []string) position {
	at := position{command: &cli.Command{Subcommands: app.Commands}}
	for _, word := range words {
		switch {
		case at.valueOf != "" && word == "=": // bash splits --flag=value in three
		case at.valueOf != "":
			if at.valueOf == "root" {
				at.root = word
			}
			at.valueOf = ""
		case flagset.LooksLikeFlag(word) && word != "--":
			flag := flagset.Find(slices.Concat(at.command.Flags, app.Flags), strings.TrimLeft(word, "-"))
			if flagset.TakesValue(flag) {
				at.valueOf = flag.Names()[0]
			}
		case at.arguments == 0 && at.command.Command(word) != nil:
			at.command = at.command.Command(word)
		default:
			at.arguments++
			at.inProgram = at.inProgram || word == "--" || app.RunsProgram(at.command)
		}
	}
	return at
}

func sandboxNames(c *cli.Context, root string) (names []string) {
	if root != "" {
		// Opening makes the folder, which a half-typed --root must not.
		if _, err := os.Stat(root); err != nil {
			return nil
		}
	}
	service, err := api.Open(sandbox.Options{Root: root})
	if err != nil {
		return nil
	}
	infos, _ := service.List(c.Context, api.Operator(), api.NoValues)
	for _, info := range infos {
		names = append(names, info.Name)
	}
	return names
}
