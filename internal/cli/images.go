package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "store an image, or bring a stored one up to date",
		ArgsUsage: "REF",
		Description: "REF is a registry reference, oci:PATH[:TAG] or docker-archive:PATH. Registries get Docker's\n" +
			"credentials. Then use the image with `nativesandbox create NAME --image REF`.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "runtime", Usage: "in place of REF, the usual image for `NAME`: node or python"},
			flagset.JSON(),
		},
		Action: runPull,
	}
}

func imagesCommand() *cli.Command {
	return &cli.Command{
		Name:   "images",
		Usage:  "list the stored images, or remove some",
		Flags:  []cli.Flag{flagset.JSON()},
		Action: runImages,
		Subcommands: []*cli.Command{
			{
				Name:   "prune",
				Usage:  "remove every image that no sandbox or snapshot uses",
				Flags:  []cli.Flag{flagset.JSON()},
				Action: runImagesPrune,
			},
			{
				Name:      "rm",
				Usage:     "remove images, by reference or by digest",
				ArgsUsage: "REF...",
				Flags:     []cli.Flag{flagset.JSON()},
				Action:    runImagesRm,
			},
		},
	}
}

func runPull(c *cli.Context) (err error) {
	refs := c.Args().Slice()
	if c.IsSet("runtime") {
		ref, err := sandbox.RuntimeImage(c.String("runtime"))
		if err != nil {
			return exit.Usagef("--runtime: %w", err)
		}
		refs = append(refs, ref)
	}
	if len(refs) != 1 {
		return exit.Usagef("pull takes one REF, or --runtime; see `nativesandbox pull --help`")
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	image, err := service.Pull(ctx, operator, refs[0])
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(image)
	}
	_, err = fmt.Printf("pulled %s: %s, %s\n", printer.Escape(refs[0]), image.Digest, roughSize(image))
	return err
}

func runImages(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	images, err := service.Images(c.Context, operator)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(images)
	}
	if len(images) == 0 {
		printer.Notef("no images; `nativesandbox pull REF` stores one")
		return nil
	}
	var rows [][]string
	for _, image := range images {
		age := roughAge(time.Since(image.PulledAt))
		if image.Problem != "" {
			printer.Notef("%s", image.Problem)
			age = "-"
		}
		if len(image.Refs) == 0 {
			image.Refs = []string{"-"}
		}
		users := cmp.Or(strings.Join(slices.Concat(image.Sandboxes, image.Snapshots), ","), "-")
		for _, ref := range image.Refs {
			rows = append(rows, []string{ref, shortDigest(image), roughSize(image), age, users})
		}
	}
	return printer.Table(os.Stdout, []string{"IMAGE", "DIGEST", "SIZE", "AGE", "USED BY"}, rows)
}

func shortDigest(image sandbox.ImageInfo) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(image.Digest, "sha256:"))
}

func runImagesPrune(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	pruned, err := service.PruneImages(c.Context, operator)
	if c.Bool("json") {
		return errors.Join(err, printer.JSON(pruned))
	}
	for _, image := range pruned {
		name := cmp.Or(strings.Join(image.Refs, ", "), shortDigest(image))
		fmt.Printf("removed %s: %s\n", printer.Escape(name), roughSize(image))
	}
	if len(pruned) == 0 && err == nil {
		fmt.Println("no unused images")
	}
	return err
}

func runImagesRm(c *cli.Context) error {
	if !c.Args().Present() {
		return exit.Usagef("images rm needs a REF; `nativesandbox images` lists them")
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	return forEachName(c, c.Args().Slice(), "removed", func(ref string) error {
		return service.RemoveImage(c.Context, operator, ref)
	})
}

func roughSize(image sandbox.ImageInfo) string { return units.Bytes(image.SizeBytes).Rounded() }
