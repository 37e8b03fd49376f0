package flagset

import (
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// Spec returns the flags that describe a sandbox. Numbers are text so that a bad one gets a message of ours.
func Spec() []cli.Flag {
	return append(append(fileFlags(), reachFlags()...),
		&cli.StringFlag{
			Name:        "memory",
			Aliases:     []string{"m"},
			Usage:       "limit memory to `SIZE`, with no swap",
			DefaultText: "512MiB",
		},
		&cli.StringFlag{
			Name:        "cpus",
			Usage:       "limit CPU time to that of `N` cores; 0.5 is half of one",
			DefaultText: "1",
		},
		&cli.StringFlag{Name: "pids", Usage: "limit processes and threads to `N`", DefaultText: "512"},
		&cli.StringFlag{Name: "network", Usage: "`MODE` is bridge, or none for loopback only", DefaultText: "bridge"},
		&cli.StringSliceFlag{
			Name:  "allow-private-net",
			Usage: "let bridge reach the private ranges `CIDR,…`, or none",
		},
		&cli.StringFlag{
			Name:        "idle-timeout",
			Usage:       "stop after `DURATION` with no process; the next command starts it again",
			DefaultText: "never",
		},
		&cli.StringFlag{
			Name:        "max-lifetime",
			Usage:       "end the sandbox `DURATION` after it is built, keeping its files",
			DefaultText: "never",
		},
		Env(),
		Label(),
	)
}

// Env sets variables. ReadEnv reads it.
func Env() cli.Flag {
	return rawListFlag{&cli.StringSliceFlag{
		Name:    "env",
		Aliases: []string{"e"},
		Usage:   "set `KEY=VALUE`, or pass on your own KEY; may be repeated",
	}}
}

// ReadSpec reads the flags of Spec. What is omitted stays zero.
func ReadSpec(c *cli.Context) (spec sandbox.Spec, err error) {
	if err := readCgroupLimits(c, &spec); err != nil {
		return spec, err
	}
	spec.Network = sandbox.Network(strings.ToLower(strings.TrimSpace(c.String("network"))))
	if c.IsSet("network") && spec.Network == "" {
		return spec, exit.Usagef("--network is empty; use bridge or none")
	}
	spec.AllowPrivateNet, err = readPrivateRanges(c)
	if err != nil {
		return spec, err
	}
	if err := readReachFlags(c, &spec); err != nil {
		return spec, err
	}
	spec.IdleTimeout, err = ReadDuration(c, "idle-timeout")
	if err != nil {
		return spec, err
	}
	spec.MaxLifetime, err = ReadDuration(c, "max-lifetime")
	if err != nil {
		return spec, err
	}
	spec.Env, err = ReadEnv(c)
	if err != nil {
		return spec, err
	}
	spec.Labels = ReadLabels(c)
	err = readFileFlags(c, &spec)
	return spec, err
}

func readCgroupLimits(c *cli.Context, spec *sandbox.Spec) (err error) {
	if c.IsSet("memory") {
		spec.Memory, err = units.Parse(c.String("memory"))
		if err != nil {
			return exit.Usagef("--memory: %w", err)
		}
		if spec.Memory.IsZero() {
			return exit.Usagef("--memory cannot be 0, since every sandbox has a limit; try 512MiB")
		}
	}
	if c.IsSet("cpus") {
		spec.CPUs, err = strconv.ParseFloat(strings.TrimSpace(c.String("cpus")), 64)
		if err != nil || spec.CPUs <= 0 {
			return exit.Usagef("--cpus must be a number above 0, like 0.5 or 2, not %q", c.String("cpus"))
		}
	}
	if c.IsSet("pids") {
		spec.Pids, err = strconv.Atoi(strings.TrimSpace(c.String("pids")))
		if err != nil || spec.Pids <= 0 {
			return exit.Usagef("--pids must be a whole number above 0, like 512, not %q", c.String("pids"))
		}
	}
	return nil
}

// readPrivateRanges returns nil if the flag is omitted, and an empty list for "none".
func readPrivateRanges(c *cli.Context) ([]netip.Prefix, error) {
	if !c.IsSet("allow-private-net") {
		return nil, nil
	}
	ranges := []netip.Prefix{}
	for _, text := range CommaList(c.StringSlice("allow-private-net")...) {
		if strings.EqualFold(text, "none") {
			continue
		}
		prefix, err := egress.ParsePrefix(text)
		if err != nil {
			return nil, exit.Usagef("--allow-private-net: %w", err)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

// ReadEnv returns the variables as KEY=VALUE.
func ReadEnv(c *cli.Context) (env []string, err error) {
	given, _ := c.Value("env").([]string)
	for _, variable := range given {
		if !strings.Contains(variable, "=") {
			value, ok := os.LookupEnv(variable)
			if !ok {
				return nil, exit.Usagef("--env %q has no value here to pass on; write KEY=VALUE", variable)
			}
			variable += "=" + value
		}
		env = append(env, variable)
	}
	return env, nil
}
