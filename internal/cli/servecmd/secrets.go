package servecmd

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/adminclient"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

func secretsCommand() *cli.Command {
	return &cli.Command{
		Name:  "secrets",
		Usage: "change the variables of one function on a running gateway",
		Subcommands: []*cli.Command{
			{
				Name:      "set",
				Usage:     "give a function secrets, which its next request sees",
				ArgsUsage: "FUNCTION NAME[=VALUE]…",
				Description: "For a NAME with no VALUE, it asks at the terminal, or reads standard input. That\n" +
					"keeps the value out of the shell's history and the list of processes.\n\n" +
					"   nativesandbox secrets set shop STRIPE_KEY\n" +
					"   nativesandbox secrets set shop SIGNING_KEY < key.pem",
				Flags: adminFlags(
					flagset.Switch("before-deploy", "the function does not exist yet, and needs them to load"),
				),
				Action: onFunction(math.MaxInt, setSecrets),
			},
			{
				Name:      "ls",
				Aliases:   []string{"list"},
				Usage:     "list the names of a function's secrets",
				ArgsUsage: "FUNCTION",
				Flags:     adminFlags(),
				Action:    onFunction(0, listSecrets),
			},
			{
				Name:      "rm",
				Aliases:   []string{"remove"},
				Usage:     "take secrets from a function",
				ArgsUsage: "FUNCTION NAME…",
				Flags:     adminFlags(),
				Action:    onFunction(math.MaxInt, removeSecrets),
			},
		},
	}
}

func setSecrets(c *cli.Context, client *adminclient.Client, function string) error {
	values, err := readSecrets(c.Args().Tail())
	if err != nil {
		return err
	}
	secrets, err := client.SetSecrets(c.Context, function, values, c.Bool("before-deploy"))
	if isMissing(err) {
		return fmt.Errorf("there is no function '%s'; deploy it first, or give --before-deploy", function)
	}
	if err != nil {
		return err
	}
	return report(c, secrets, "set %s for %s", strings.Join(slices.Sorted(maps.Keys(values)), ", "), function)
}

// readSecrets repeats no argument in an error, because one may be a value that was typed as a word of its own.
func readSecrets(arguments []string) (map[string]string, error) {
	values := map[string]string{}
	for _, argument := range arguments {
		name, value, hasValue := strings.Cut(argument, "=")
		if !hasValue && len(arguments) > 1 {
			return nil, exit.Usagef("give one NAME, to be asked for its value, or write each as NAME=VALUE")
		}
		if err := deploy.CheckSecretName(name); err != nil {
			return nil, exit.AsUsage(err)
		}
		if !hasValue {
			read, err := readValue(name)
			if err != nil {
				return nil, err
			}
			value = read
		}
		if !utf8.ValidString(value) { // JSON would change it in silence
			return nil, fmt.Errorf("the value of %s is not UTF-8 text; encode it, as with base64", name)
		}
		values[name] = value
	}
	if len(values) == 0 {
		return nil, exit.Usagef("name the secret, as in `nativesandbox secrets set shop API_KEY`")
	}
	return values, nil
}

// readValue leaves out the line's end that echo or an editor adds.
func readValue(name string) (string, error) {
	var text []byte
	var err error
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		text, err = askUnseen(stdin, "Value of "+name+": ")
	} else {
		text, err = io.ReadAll(io.LimitReader(os.Stdin, 4*deploy.MaxSecretBytes))
	}
	if err != nil {
		return "", fmt.Errorf("reading the value of %s: %w", name, err)
	}
	value := strings.TrimSuffix(string(bundle.DecodeText(text)), "\n")
	value = strings.TrimSuffix(value, "\r")
	if value == "" {
		return "", exit.Usagef("no value was given for %s; pipe it in, or for an empty one write %[1]s=", name)
	}
	if len(value) > deploy.MaxSecretBytes {
		return "", fmt.Errorf("the value of %s is over the limit of %d KiB", name, deploy.MaxSecretBytes>>10)
	}
	return value, nil
}

// askUnseen reads in raw mode, so that Ctrl-C is an error which restores the terminal, rather than a signal.
func askUnseen(terminal int, prompt string) ([]byte, error) {
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(terminal, before) }()
	screen := struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}
	text, err := term.NewTerminal(screen, "").ReadPassword(prompt)
	return []byte(text), err
}

func listSecrets(c *cli.Context, client *adminclient.Client, function string) error {
	secrets, err := client.Secrets(c.Context, function)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(secrets)
	}
	if len(secrets) == 0 {
		printer.Notef("%s has no secrets; `nativesandbox secrets set %[1]s NAME` adds one", function)
		return nil
	}
	var rows [][]string
	for _, secret := range secrets {
		rows = append(rows, []string{secret.Name, localTime(secret.UpdatedAt)})
	}
	return printer.Table(os.Stdout, []string{"NAME", "UPDATED"}, rows)
}

func removeSecrets(c *cli.Context, client *adminclient.Client, function string) error {
	if c.NArg() < 2 {
		return exit.Usagef("name the secret, as in `nativesandbox secrets rm %s API_KEY`", function)
	}
	return removeEach(c, c.Args().Tail(), func(name string) error {
		if err := deploy.CheckSecretName(name); err != nil {
			return err
		}
		if err := client.RemoveSecret(c.Context, function, name); err != nil {
			return fmt.Errorf("cannot remove %s: %w", name, err)
		}
		return nil
	})
}
