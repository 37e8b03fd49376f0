package flagset

import (
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// fileFlags shape a sandbox's file system. readFileFlags reads them.
func fileFlags() []cli.Flag {
	const category = "Images and files:"
	return []cli.Flag{
		&cli.StringFlag{
			Name:        "image",
			Category:    category,
			DefaultText: "host, the host's /usr",
			Usage:       "run in `REF`: a registry reference, oci:PATH[:TAG], docker-archive:PATH, host or scratch",
		},
		&cli.StringFlag{
			Name:     "from",
			Category: category,
			Usage:    "in place of an image, start with the files of `SNAPSHOT`",
		},
		&cli.StringFlag{
			Name:     "runtime",
			Category: category,
			Usage:    "without --image, use the usual one for `NAME`: node or python",
		},
		&cli.StringSliceFlag{
			Name:      "mount",
			Category:  category,
			KeepSpace: true,
			Usage:     "show a host file or folder, as `HOST:PATH[:ro]`; may be repeated, and none takes all away",
		},
		&cli.BoolFlag{
			Name:               "read-only",
			Category:           category,
			DisableDefaultText: true,
			Usage:              "allow writes only to /workspace, /tmp, /dev/shm and mounts",
		},
		&cli.StringFlag{
			Name:        "shm-size",
			Category:    category,
			DefaultText: "64MiB, or half the memory if less",
			Usage:       "make /dev/shm hold `SIZE`",
		},
		&cli.StringFlag{
			Name:        "disk",
			Category:    category,
			DefaultText: "no limit",
			Usage:       "limit the workspace and the changes to the root to `SIZE` together; needs root",
		},
		&cli.StringSliceFlag{
			Name:     "cap-drop",
			Category: category,
			Usage:    "take the capabilities `CAP,…` from root, or none; ALL also turns off sudo and su",
		},
		&cli.StringSliceFlag{
			Name:     "cap-add",
			Category: category,
			Usage:    "give back `CAP,…` of those that --cap-drop took; none alone is --cap-drop ALL",
		},
	}
}

func readFileFlags(c *cli.Context, spec *sandbox.Spec) (err error) {
	if c.IsSet("runtime") {
		spec.Image, err = sandbox.RuntimeImage(c.String("runtime"))
		if err != nil {
			return exit.Usagef("--runtime: %w", err)
		}
	}
	if c.IsSet("image") {
		spec.Image = c.String("image")
		if spec.Image == "" {
			return exit.Usagef("--image is empty; name an image, or write host for the default root")
		}
	}
	spec.From = c.String("from")
	if c.IsSet("from") && spec.From == "" {
		return exit.Usagef("--from is empty; `nativesandbox snapshot ls` lists the snapshots")
	}
	if c.IsSet("read-only") {
		spec.ReadOnly = new(c.Bool("read-only"))
	}
	spec.ShmSize, err = readOptionalSize(c, "shm-size")
	if err != nil {
		return err
	}
	spec.Disk, err = readOptionalSize(c, "disk")
	if err != nil {
		return err
	}
	spec.CapAdd = readCapabilities(c, "cap-add")
	spec.CapDrop = readCapabilities(c, "cap-drop")
	if isNone(c.StringSlice("mount")) {
		spec.Mounts = []sandbox.Mount{}
		return nil
	}
	for _, text := range c.StringSlice("mount") {
		mount, err := parseMount(text)
		if err != nil {
			return err
		}
		spec.Mounts = append(spec.Mounts, mount)
	}
	return nil
}

// readCapabilities returns nil if the flag is omitted, and an empty list for "none".
func readCapabilities(c *cli.Context, flag string) []string {
	if !c.IsSet(flag) {
		return nil
	}
	names := CommaList(c.StringSlice(flag)...)
	if isNone(names) {
		return []string{}
	}
	return names
}

func isNone(values []string) bool { return len(values) == 1 && strings.EqualFold(values[0], "none") }

func readOptionalSize(c *cli.Context, flag string) (size units.Size, err error) {
	if !c.IsSet(flag) {
		return size, nil
	}
	size, err = units.Parse(c.String(flag))
	if err != nil {
		return size, exit.Usagef("--%s: %w", flag, err)
	}
	if size.IsZero() {
		return size, exit.Usagef("--%s cannot be 0; leave it out for the default", flag)
	}
	return size, nil
}

// parseMount reads from the right, so that the host's path may hold colons.
func parseMount(text string) (mount sandbox.Mount, err error) {
	parts := strings.Split(text, ":")
	option := strings.ToLower(parts[len(parts)-1])
	if option == "ro" || option == "rw" {
		mount.ReadOnly = option == "ro"
		parts = parts[:len(parts)-1]
	}
	if last := len(parts) - 1; last > 0 {
		mount.Source = strings.Join(parts[:last], ":")
		mount.Target = parts[last]
	}
	if mount.Source == "" || !strings.HasPrefix(mount.Target, "/") {
		const problem = "--mount %q is not HOST:PATH or HOST:PATH:ro with an absolute PATH, like ./data:/data:ro"
		return mount, exit.Usagef(problem, text)
	}
	return mount, nil
}
