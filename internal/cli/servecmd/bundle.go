package servecmd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/urfave/cli/v2"
)

func bundleCommand() *cli.Command {
	return &cli.Command{
		Name:      "bundle",
		Usage:     "pack a function into one file, for `serve` or its admin API",
		ArgsUsage: "ENTRY -o FILE.eszip",
		Description: "ENTRY is a module or a folder with a manifest.json. The bundle holds all that it imports,\n" +
			"npm packages included, with the manifest and its assets. Nothing is downloaded.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:      "output",
				Aliases:   []string{"o"},
				TakesFile: true,
				Usage:     "write the bundle to `FILE`",
			},
			&cli.StringFlag{
				Name:      "entrypoint",
				Aliases:   []string{"e"},
				TakesFile: true,
				Usage:     "another way to give `ENTRY`",
			},
			&cli.StringFlag{Name: "manifest", TakesFile: true, Usage: "use the manifest in `FILE`"},
			&cli.StringFlag{
				Name:        "name",
				Usage:       "make it for the function `NAME`; once signed, it deploys under no other",
				DefaultText: "the manifest's, else ENTRY's without its extension",
			},
			&cli.StringFlag{
				Name:        "source-root",
				TakesFile:   true,
				Usage:       "read sources only beneath `DIR`",
				DefaultText: "the nearest folder with a package.json or a manifest, else ENTRY's",
			},
			&cli.StringFlag{
				Name:  "format",
				Value: "eszip",
				Usage: "write `FORMAT`: eszip, or Thunder's snapshot, which also gives an ESZIP",
			},
			flagset.JSON(),
		},
		Action: runBundle,
	}
}

type bundleResult struct {
	Name   string `json:"name"`
	Entry  string `json:"entry"`
	Output string `json:"output"`
	Files  int    `json:"files"`
	Bytes  int    `json:"bytes"`
	SHA256 string `json:"sha256"`
}

func runBundle(c *cli.Context) error {
	if err := checkBundleArguments(c); err != nil {
		return err
	}
	output := c.String("output")
	loaded, err := loadForBundle(c, output)
	if err != nil {
		return err
	}
	data, err := loaded.Pack()
	if err != nil {
		return err
	}
	// This is the user's file, so it follows their umask and keeps its mode, which atomicfile would not.
	if err := renameio.WriteFile(output, data, 0o644); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	digest := sha256.Sum256(data)
	result := bundleResult{
		Name:   loaded.Name,
		Entry:  loaded.Program.Entry,
		Output: output,
		Files:  len(loaded.Program.Files),
		Bytes:  len(data),
		SHA256: hex.EncodeToString(digest[:]),
	}
	if c.Bool("json") {
		return printer.JSON(result)
	}
	const summary = "packed %s into %s (files: %d, bytes: %d)\n"
	_, err = fmt.Printf(summary, result.Name, printer.Escape(output), result.Files, result.Bytes)
	return err
}

func bundleEntry(c *cli.Context) string { return cmp.Or(c.Args().First(), c.String("entrypoint")) }

func checkBundleArguments(c *cli.Context) error {
	severalEntries := c.NArg() > 1 || (c.Args().Present() && c.IsSet("entrypoint"))
	if bundleEntry(c) == "" || severalEntries || c.String("output") == "" {
		return exit.Usagef("give one entry and a file to write, as in `nativesandbox bundle index.ts -o hello.eszip`")
	}
	format := c.String("format")
	if format != "eszip" && format != "snapshot" {
		return exit.Usagef("--format is eszip or snapshot, not %q", format)
	}
	if c.IsSet("name") && !manifest.ValidName(c.String("name")) {
		return exit.Usagef("--name takes up to 63 of a-z, 0-9 and -, not %q", c.String("name"))
	}
	return nil
}

// loadForBundle loads the function, and refuses an output that would overwrite one of its files.
func loadForBundle(c *cli.Context, output string) (*function.Function, error) {
	existing, _ := os.Stat(output)
	if existing != nil && !existing.Mode().IsRegular() {
		return nil, exit.Usagef("%s is not a regular file; give -o a file to write", output)
	}
	name := c.String("name")
	var inputs []string
	loaded, err := function.Load(bundleEntry(c), function.Options{
		SourceRoot:   c.String("source-root"),
		ManifestPath: c.String("manifest"),
		Name:         name,
		OnInput:      func(file string) { inputs = append(inputs, file) },
	})
	if err != nil {
		return nil, err
	}
	if name != "" && name != loaded.Name {
		const problem = "the manifest names the function '%s'; change it there, and leave out --name"
		return nil, exit.Usagef(problem, loaded.Name)
	}
	isOutput := func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && os.SameFile(info, existing)
	}
	if existing != nil && slices.ContainsFunc(inputs, isOutput) {
		return nil, exit.Usagef("%s is one of the function's own files; give -o another", output)
	}
	return loaded, nil
}
