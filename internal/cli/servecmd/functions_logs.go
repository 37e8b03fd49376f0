package servecmd

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/edge/adminclient"
	"github.com/urfave/cli/v2"
)

const maxLogLine = 1 << 20

func printFunctionLogs(c *cli.Context, client *adminclient.Client, name string) error {
	ctx, stop := exit.SignalContext(c)
	defer stop()
	log, err := client.Logs(ctx, name, c.Bool("follow"))
	if err != nil {
		return err
	}
	defer log.Close()
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, maxLogLine)
	for lines.Scan() {
		line := lines.Text()
		if !c.Bool("json") {
			line = formatLogEntry(line)
		}
		if _, err := fmt.Println(line); err != nil {
			return err
		}
	}
	switch {
	case ctx.Err() != nil:
	case lines.Err() != nil:
		return fmt.Errorf("the connection to the gateway was lost: %w", lines.Err())
	case c.Bool("follow"):
		printer.Notef("the log has ended, because %s was removed or its gateway has stopped", name)
	}
	return nil
}

// formatLogEntry indents the further lines of a function's text, so that none can pass for an entry.
func formatLogEntry(line string) string {
	var head struct {
		Time                      time.Time
		Level, Msg, Request, Text string
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &head) != nil || json.Unmarshal([]byte(line), &fields) != nil {
		return printer.Escape(line)
	}
	text := fmt.Sprintf("%s %-5s ", localTime(head.Time), head.Level)
	if head.Request != "" {
		text += fmt.Sprintf("[%.8s] ", head.Request)
	}
	shown := []string{"time", "level", "msg", "function", "request"}
	if head.Msg == "console" {
		text += head.Text
		shown = append(shown, "text")
	} else {
		text += head.Msg
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(shown, name) {
			text += fmt.Sprintf(" %s=%s", name, fields[name])
		}
	}
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = printer.Escape(lines[i])
	}
	return strings.Join(lines, "\n    ")
}
