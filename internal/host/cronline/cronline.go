// Package cronline reads cron lines with the cron library, and makes up for what that gets wrong.
package cronline

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
)

// Standard are the five fields of a crontab's line.
const Standard = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow

// Parse reads a line that has those fields, of which the weekday is the last.
func Parse(line string, fields cron.ParseOption) (cron.Schedule, error) {
	// The library panics at a zone that no space follows.
	if strings.Contains(line, "=") {
		return nil, errors.New("a cron line cannot name its own zone")
	}
	// It would search each second of five years for a field of only commas.
	words := strings.Fields(line)
	isEmpty := func(field string) bool { return strings.Trim(field, ",") == "" }
	if len(words) == 0 || slices.ContainsFunc(words, isEmpty) {
		return nil, errors.New("a cron line needs a value in each field")
	}
	if !strings.HasPrefix(words[0], "@") {
		last := len(words) - 1
		words[last] = withSundayAsZero(words[last])
	}
	return cron.NewParser(fields).Parse(strings.Join(words, " "))
}

var endsAtSeven = regexp.MustCompile(`^(?:([0-7])-7(?:/([1-9]))?|7)$`)

// withSundayAsZero spells out the items that end at 7. A crontab has that for Sunday too, and the library has only 0.
func withSundayAsZero(weekdays string) string {
	var items []string
	for item := range strings.SplitSeq(weekdays, ",") {
		match := endsAtSeven.FindStringSubmatch(item)
		if match == nil {
			items = append(items, item)
			continue
		}
		first, _ := strconv.Atoi(cmp.Or(match[1], "7")) // each is a digit
		step, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		for day := first; day <= 7; day += step {
			items = append(items, strconv.Itoa(day%7))
		}
	}
	return strings.Join(items, ",")
}
