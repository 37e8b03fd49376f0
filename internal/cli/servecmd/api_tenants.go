package servecmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/tenants"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// noCeiling lifts a ceiling, and shows that there is none.
const noCeiling = "none"

func apiKeysCommand() *cli.Command {
	return &cli.Command{
		Name:  "keys",
		Usage: "add, list and revoke API keys, while the server runs",
		Subcommands: []*cli.Command{
			{
				Name:        "add",
				Usage:       "make a key for a tenant, and print it this once",
				ArgsUsage:   "TENANT",
				Description: "A new name makes a new tenant. A tenant's keys share its sandboxes and its ceilings.",
				Flags:       append(quotaFlags(), flagset.JSON()),
				Action:      addAPIKey,
			},
			{Name: "ls", Usage: "list the keys' ids", Flags: []cli.Flag{flagset.JSON()}, Action: listAPIKeys},
			{
				Name:        "revoke",
				Aliases:     []string{"rm"},
				Usage:       "refuse a key from its next call on",
				ArgsUsage:   "ID",
				Description: "The tokens and signed URLs that it was given end with it. The sandboxes run on.",
				Action:      revokeAPIKey,
			},
		},
	}
}

func apiTenantsCommand() *cli.Command {
	return &cli.Command{
		Name:  "tenants",
		Usage: "list tenants and set their ceilings, while the server runs",
		Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list the tenants' ceilings", Flags: []cli.Flag{flagset.JSON()}, Action: listTenants},
			{
				Name:        "set",
				Usage:       "change a tenant's ceilings",
				ArgsUsage:   "TENANT",
				Description: "`none` lifts a ceiling. A lower one ends no sandbox.",
				Flags:       quotaFlags(),
				Action:      setTenant,
			},
		},
	}
}

func quotaFlags() []cli.Flag {
	start := tenants.StartingQuota()
	flag := func(name, usage, atFirst string) cli.Flag {
		return &cli.StringFlag{Name: name, Usage: usage, DefaultText: "as it is, and at first " + atFirst}
	}
	return []cli.Flag{
		flag("max-sandboxes", "allow the tenant `N` sandboxes, paused ones included", strconv.Itoa(start.Sandboxes)),
		flag("max-memory", "let their memory limits add up to `SIZE`", "half of this host's"),
		flag("max-disk", "let their disks, with its snapshots and uploads, add up to `SIZE`", "half of what is free"),
		flag("max-rate", "allow it `N` control calls a second", fmt.Sprint(start.Rate)),
	}
}

func isLifted(c *cli.Context, flag string) bool {
	return strings.EqualFold(strings.TrimSpace(c.String(flag)), noCeiling)
}

// readCeilingSize returns zero for no ceiling.
func readCeilingSize(c *cli.Context, flag string) (units.Size, error) {
	if isLifted(c, flag) {
		return units.Size{}, nil
	}
	size, err := units.Parse(c.String(flag))
	if err != nil || size.IsZero() {
		return size, exit.Usagef("--%s takes a size above 0, as in 8GiB, or %s", flag, noCeiling)
	}
	return size, nil
}

// readCeilingNumber returns zero for no ceiling.
func readCeilingNumber(c *cli.Context, flag string, isWhole bool) (float64, error) {
	const most = 1e6
	if isLifted(c, flag) {
		return 0, nil
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(c.String(flag)), 64)
	isInRange := number > 0 && number <= most
	if err != nil || !isInRange || isWhole && number != math.Trunc(number) {
		return 0, exit.Usagef("--%s takes a number above 0 and up to %.0f, or %s", flag, most, noCeiling)
	}
	return number, nil
}

// setQuota changes the ceilings that the flags name.
func setQuota(c *cli.Context, roll *tenants.Roll, tenant string) error {
	quota := roll.Quotas[tenant]
	var errs [4]error
	if c.IsSet("max-sandboxes") {
		var count float64
		count, errs[0] = readCeilingNumber(c, "max-sandboxes", true)
		quota.Sandboxes = int(count)
	}
	if c.IsSet("max-memory") {
		quota.Memory, errs[1] = readCeilingSize(c, "max-memory")
	}
	if c.IsSet("max-disk") {
		quota.Disk, errs[2] = readCeilingSize(c, "max-disk")
	}
	if c.IsSet("max-rate") {
		quota.Rate, errs[3] = readCeilingNumber(c, "max-rate", false)
	}
	roll.Quotas[tenant] = quota
	return cmp.Or(errs[:]...)
}

// apiDir returns the service's folder, once it has checked that the command has its argument or none.
func apiDir(c *cli.Context) (string, error) {
	if wanted := len(strings.Fields(c.Command.ArgsUsage)); c.NArg() != wanted {
		return "", exit.Usagef("usage: %s", strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage))
	}
	root, err := flagset.StateDir(c)
	return stored.Dir(root), err
}

func rollPath(c *cli.Context) (string, error) {
	dir, err := apiDir(c)
	return cmp.Or(c.String("keys-file"), tenants.PathIn(dir)), err
}

func changeRoll(c *cli.Context, change func(roll *tenants.Roll, argument string) error) error {
	path, err := rollPath(c)
	if err != nil {
		return err
	}
	return tenants.Change(path, func(roll *tenants.Roll) error { return change(roll, c.Args().First()) })
}

func readRoll(c *cli.Context) (tenants.Roll, error) {
	path, err := rollPath(c)
	if err != nil {
		return tenants.Roll{}, err
	}
	return tenants.Read(path)
}

func addAPIKey(c *cli.Context) error {
	var key tenants.Key
	var secret string
	err := changeRoll(c, func(roll *tenants.Roll, tenant string) (err error) {
		_, isKnown := roll.Quotas[tenant]
		key, secret, err = roll.AddKey(tenant)
		if err != nil {
			return exit.AsUsage(err)
		}
		if err := setQuota(c, roll, tenant); err != nil || isKnown || c.IsSet("max-disk") {
			return err
		}
		return setStartingDisk(c, roll, tenant)
	})
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printer.JSON(map[string]string{"id": key.ID, "tenant": key.Tenant, "key": secret})
	}
	printer.Notef("added the key %s for %s; only its hash is kept, so copy it", key.ID, key.Tenant)
	_, err = fmt.Println(secret)
	return err
}

// setStartingDisk says what a new tenant got, since a ceiling also caps its sandboxes, and having none is a risk.
func setStartingDisk(c *cli.Context, roll *tenants.Roll, tenant string) error {
	const unbounded = "%s has no ceiling on disk, and can fill it for all: %s"
	if c.String("keys-file") != "" {
		printer.Notef(unbounded, tenant, "set --max-disk to suit the nodes")
		return nil
	}
	dir, err := apiDir(c)
	if err != nil {
		return err
	}
	quota := roll.Quotas[tenant]
	quota.Disk, err = tenants.StartingDisk(c.Context, dir)
	if errors.Is(err, disk.ErrUnsupported) {
		printer.Notef(unbounded, tenant, "one needs root, loop devices and mkfs.ext4")
		return nil
	}
	if err != nil {
		return fmt.Errorf("try a cap on disk: %w; `--max-disk none` does without", err)
	}
	roll.Quotas[tenant] = quota
	printer.Notef("%s may use %s of disk, and each of its sandboxes has a cap; `--max-disk` changes that",
		tenant, quota.Disk.Rounded())
	return nil
}

func revokeAPIKey(c *cli.Context) error {
	return changeRoll(c, func(roll *tenants.Roll, id string) error {
		_, err := roll.Revoke(id)
		return err
	})
}

func listAPIKeys(c *cli.Context) error {
	roll, err := readRoll(c)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, key := range roll.Keys {
		roll.Keys[i].Hash = ""
		rows = append(rows, []string{key.ID, key.Tenant, key.CreatedAt.Format(time.RFC3339)})
	}
	if c.Bool("json") {
		return printer.JSON(roll.Keys)
	}
	return printer.Table(os.Stdout, []string{"ID", "TENANT", "CREATED"}, rows)
}

func setTenant(c *cli.Context) error {
	return changeRoll(c, func(roll *tenants.Roll, tenant string) error {
		if _, exists := roll.Quotas[tenant]; !exists {
			return fmt.Errorf("there is no tenant %.80q; `nativesandbox api keys add` makes one", tenant)
		}
		return setQuota(c, roll, tenant)
	})
}

func listTenants(c *cli.Context) error {
	roll, err := readRoll(c)
	if err != nil {
		return err
	}
	type tenant struct {
		Name     string       `json:"name"`
		Ceilings api.Holdings `json:"ceilings"`
		Rate     float64      `json:"rate"`
	}
	var listed []tenant
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(roll.Quotas)) {
		quota := roll.Quotas[name]
		listed = append(listed, tenant{Name: name, Ceilings: quota.Sums(), Rate: quota.Rate})
		rows = append(rows, []string{name, shownCeiling(quota.Sandboxes), shownCeiling(quota.Memory),
			shownCeiling(quota.Disk), shownCeiling(quota.Rate)})
	}
	if c.Bool("json") {
		return printer.JSON(listed)
	}
	return printer.Table(os.Stdout, []string{"TENANT", "SANDBOXES", "MEMORY", "DISK", "RATE"}, rows)
}

func shownCeiling[T comparable](ceiling T) string {
	var zero T
	if ceiling == zero {
		return noCeiling
	}
	return fmt.Sprint(ceiling)
}
