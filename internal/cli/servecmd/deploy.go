package servecmd

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func deployCommand() *cli.Command {
	return &cli.Command{
		Name:      "deploy",
		Usage:     "bundle a function, and upload it to a running gateway",
		ArgsUsage: "PATH",
		Description: "PATH is a module, a project's folder, or a bundle. Requests go to the new version\n" +
			"once it has loaded; if it does not load, the version before keeps serving.\n\n" +
			"   nativesandbox serve &\n   nativesandbox deploy hello.ts\n   curl localhost:8080/hello/",
		Flags: adminFlags(
			&cli.StringFlag{
				Name:        "name",
				Usage:       "deploy it as the function `NAME`",
				DefaultText: "the manifest's, else PATH's without its extension",
			},
			&cli.StringFlag{Name: "manifest", TakesFile: true, Usage: "use the manifest in `FILE`"},
			&cli.StringFlag{Name: "profile", Usage: "apply the manifest's profile `NAME`"},
			&cli.StringFlag{Name: "source-root", TakesFile: true, Usage: "read sources only beneath `DIR`"},
			&cli.StringFlag{
				Name:      "signing-key",
				TakesFile: true,
				Usage:     "sign the bundle with the Ed25519 private key in the PEM `FILE`",
			},
		),
		Action: runDeploy,
	}
}

func runDeploy(c *cli.Context) error {
	if c.NArg() != 1 {
		return exit.Usagef("give one PATH, as in `nativesandbox deploy hello.ts`")
	}
	if c.IsSet("name") && !manifest.ValidName(c.String("name")) {
		return exit.Usagef("--name takes up to 63 of a-z, 0-9 and -, not %q", c.String("name"))
	}
	client, err := findGateway(c)
	if err != nil {
		return err
	}
	name, upload, err := packUpload(c)
	if err != nil {
		return err
	}
	info, err := client.Deploy(c.Context, name, upload)
	if err != nil {
		return fmt.Errorf("cannot deploy %s: %w", name, err)
	}
	size := units.Bytes(int64(len(upload.Bundle))).Rounded()
	return report(c, info, "deployed %s, version %s (%s)", name, versionOf(info), size)
}

func packUpload(c *cli.Context) (name string, upload deploy.Upload, err error) {
	upload.Profile = c.String("profile")
	loaded, err := function.Load(c.Args().First(), function.Options{
		SourceRoot:   c.String("source-root"),
		ManifestPath: c.String("manifest"),
		Name:         c.String("name"),
		Profile:      upload.Profile,
	})
	if err != nil {
		return "", upload, err
	}
	if m := loaded.Manifest; m != nil {
		for _, binding := range slices.Sorted(maps.Keys(m.Unsupported)) {
			printer.Notef("env.%s will throw if it is used: there are no %s bindings", binding, m.Unsupported[binding])
		}
	}
	if c.IsSet("name") && c.String("name") != loaded.Name {
		if err := rename(loaded, c.String("name")); err != nil {
			return "", upload, err
		}
	}
	upload.Bundle, err = loaded.Pack()
	if err == nil && c.IsSet("signing-key") {
		upload.Signature, err = sign(upload.Bundle, c.String("signing-key"))
	}
	return loaded.Name, upload, err
}

// rename changes the name in the manifest that will be packed, because a gateway holds a function to that.
func rename(f *function.Function, name string) (err error) {
	f.Name = name
	if f.ManifestJSON == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(f.ManifestJSON, &fields); err != nil {
		return err
	}
	fields["name"] = fmt.Appendf(nil, "%q", name)
	f.ManifestJSON, err = json.Marshal(fields)
	return err
}

func sign(bundle []byte, keyFile string) ([]byte, error) {
	text, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, fmt.Errorf("--signing-key: %w", err)
	}
	key, err := deploy.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyFile, err)
	}
	return ed25519.Sign(key, bundle), nil
}
