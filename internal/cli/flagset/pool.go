package flagset

import (
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/urfave/cli/v2"
)

// PoolFlag is for a server that makes sandboxes.
func PoolFlag() cli.Flag {
	return &cli.IntFlag{
		Name:    "pool",
		Value:   api.DefaultPool,
		Base:    10,
		EnvVars: []string{"NATIVESANDBOX_POOL"},
		Usage:   "keep up to `N` sandboxes started ahead of their callers; 0 keeps none",
	}
}
