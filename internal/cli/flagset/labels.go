package flagset

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// Label adds labels. ReadLabels reads it.
func Label() cli.Flag {
	return rawListFlag{&cli.StringSliceFlag{
		Name:    "label",
		Aliases: []string{"l"},
		Usage:   "add the label `KEY=VALUE`, for ls --filter; may be repeated",
	}}
}

// ReadLabels gives a bare KEY an empty value, as Docker does.
func ReadLabels(c *cli.Context) map[string]string {
	if !c.IsSet("label") {
		return nil
	}
	labels := map[string]string{}
	for _, label := range c.Value("label").([]string) {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	return labels
}
