package servecmd

import (
	"fmt"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/urfave/cli/v2"
)

// openSharedStore opens the store that --store names, unless that is the embedded one.
func openSharedStore(c *cli.Context) (store.Store, error) {
	switch strings.ToLower(c.String("store")) {
	case "fs":
		return nil, nil
	case "postgres":
		shared, err := store.OpenPostgres(c.Context, os.Getenv("DATABASE_URL"))
		if err != nil {
			return nil, fmt.Errorf("opening the store of deployed functions: %w", err)
		}
		return shared, nil
	}
	// What was given may be a URL with a password, so it is not repeated.
	return nil, exit.Usagef("--store takes fs, or postgres with the database's URL in DATABASE_URL")
}
