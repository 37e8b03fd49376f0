package cli

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// otherToolsWords are what users of Docker and its kin type first.
var otherToolsWords = map[string]string{
	"delete":  "rm",
	"shell":   "exec -it NAME sh",
	"start":   "exec NAME CMD",
	"unpause": "resume",
	"version": "--version",
}

// dockerFlags say what to do in place of those flags of Docker's that a command of the same name lacks here.
var dockerFlags = map[string]string{
	"run --rm":   "run always removes its sandbox",
	"run --name": "`nativesandbox create NAME` makes a sandbox that stays",
	"run -d":     "`nativesandbox create NAME` makes a sandbox that stays",
	"run -v":     "write --mount HOST:PATH[:ro]",
	"run -p":     "the host reaches a named sandbox at the address that `nativesandbox inspect` shows",
	"run -u":     "commands run as the sandbox's own root, which has no privilege",
	"create -v":  "write --mount HOST:PATH[:ro]",
	"create -p":  "the host reaches a sandbox at the address that `nativesandbox inspect` shows",
	"exec -u":    "commands run as the sandbox's own root, which has no privilege",
	"rm -f":      "rm ends a running sandbox without it",
}

// dockerShort maps the long spellings of those flags to the short ones.
var dockerShort = map[string]string{"volume": "v", "publish": "p", "user": "u", "detach": "d", "force": "f"}

var (
	unknownFlag = regexp.MustCompile(`^flag provided but not defined: -(.*)`)
	badValue    = regexp.MustCompile(`^invalid (?:boolean )?value (".*") for (?:flag )?-(\S+): `)
)

// onUsageError rewords the errors of package flag, which say neither what it wants nor how we spell flags.
func onUsageError(c *cli.Context, err error, _ bool) error {
	message := err.Error()
	if match := unknownFlag.FindStringSubmatch(message); match != nil {
		message = "unknown flag " + flagset.WithDashes(match[1]) + flagHint(c, match[1])
	} else if match := badValue.FindStringSubmatch(message); match != nil {
		kind := kindOfValue(flagset.Find(c.Command.Flags, match[2]))
		message = flagset.WithDashes(match[2]) + " takes " + kind + ", not " + match[1]
	}
	return exit.Usagef("%s; see `%s --help`", message, c.Command.HelpName)
}

func flagHint(c *cli.Context, typed string) string {
	command := strings.TrimPrefix(c.Command.HelpName, c.App.HelpName+" ")
	if advice, ok := dockerFlags[command+" "+flagset.WithDashes(cmp.Or(dockerShort[typed], typed))]; ok {
		return " (" + advice + ")"
	}
	if command == "exec" && flagset.Find(flagset.Spec(), typed) != nil {
		return " (that belongs to the sandbox; set it with `nativesandbox create`)"
	}
	if command == "update" && flagset.Find(flagset.Spec(), typed) != nil {
		return " (that takes a rebuild; set it with `nativesandbox create`)"
	}
	var names []string
	for _, flag := range c.Command.VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	if name := nearest(typed, names); name != "" {
		return " (did you mean " + flagset.WithDashes(name) + "?)"
	}
	for _, command := range c.Command.Subcommands {
		if flagset.Find(command.Flags, typed) != nil {
			return " (a command's flags go after its name)"
		}
	}
	return ""
}

func kindOfValue(flag cli.Flag) string {
	switch flag.(type) {
	case *cli.BoolFlag:
		return "true, false or no value"
	case *cli.Float64Flag:
		return "a number"
	case *cli.IntFlag, *cli.Int64Flag, *cli.UintFlag:
		return "a whole number in its range, with no unit"
	}
	return "another value"
}

func needSubcommand(c *cli.Context) error {
	if !c.Args().Present() {
		if err := cli.ShowSubcommandHelp(c); err != nil {
			return err
		}
		return exit.Status(exit.Usage)
	}
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	typed := c.Args().First()
	meant := nearest(typed, names)
	ours, known := otherToolsWords[typed]
	if known && c.Command.Name == c.App.Name {
		meant = ours
	}
	hint := ""
	if meant != "" {
		hint = " (did you mean `" + c.Command.HelpName + " " + meant + "`?)"
	}
	return exit.Usagef("unknown command %q%s; see `%s --help`", typed, hint, c.Command.HelpName)
}

// nearest returns the name that typed is a likely slip for, if there is one.
func nearest(typed string, names []string) (best string) {
	likeness := 0.85
	for _, name := range names {
		if score := smetrics.JaroWinkler(strings.ToLower(typed), name, 0.7, 4); score > likeness {
			best = name
			likeness = score
		}
	}
	return best
}
