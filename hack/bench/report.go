package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sample is the figures of repeated trials.
type sample []float64

func (s sample) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Round(q*float64(len(s)-1)))]
}

func (s sample) median() float64 { return s.quantile(0.5) }

func figure(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func (s sample) describe(unit string) string {
	text := strings.TrimSpace(figure(s.median()) + " " + unit)
	if len(s) > 1 {
		text += fmt.Sprintf(" (%s–%s)", figure(s.quantile(0.25)), figure(s.quantile(0.75)))
	}
	return text
}

// row compares us with a peer, or with ourselves on other work.
type row struct {
	work, unit, peer string
	ours, theirs     sample
	moreIsBetter     bool
	// One of these is the target: how many times better we must be, or how many times worse we may be.
	atLeast, within float64
}

// advantage is above 1 where we are the better.
func (r row) advantage() float64 {
	if r.moreIsBetter {
		return r.ours.median() / r.theirs.median()
	}
	return r.theirs.median() / r.ours.median()
}

func (r row) verdict() (ratio, target string, met bool) {
	switch {
	case r.within > 0:
		cost := 1 / r.advantage()
		return fmt.Sprintf("%.2f× of it", cost), fmt.Sprintf("within %g×", r.within), cost <= r.within
	case r.atLeast > 0:
		return fmt.Sprintf("%.2f× as good", r.advantage()), fmt.Sprintf("%g×", r.atLeast), r.advantage() >= r.atLeast
	}
	return fmt.Sprintf("%.2f× as good", r.advantage()), "none", true
}

func table(rows []row) string {
	var out strings.Builder
	out.WriteString("| Work | nativesandbox | Compared with | Ratio | Target |\n|---|---|---|---|---|\n")
	for _, r := range rows {
		ratio, target, met := r.verdict()
		if !met {
			target += ", **missed**"
		}
		ours, theirs := r.ours.describe(r.unit), r.theirs.describe(r.unit)
		fmt.Fprintf(&out, "| %s | %s | %s: %s | %s | %s |\n", r.work, ours, r.peer, theirs, ratio, target)
	}
	return out.String()
}

// chart draws the rows that set out to beat a peer, on a logarithmic scale with a tick at each target.
func chart(rows []row) string {
	const (
		width       = 900
		step        = 28 // from one bar to the next
		top         = 44
		even        = 540 // where a ratio of 1 is
		perDoubling = 48
	)
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.atLeast == 0 })
	x := func(ratio float64) float64 { return even + perDoubling*max(math.Log2(ratio), -2) }
	height := top + step*len(rows) + 10
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `, width, height)
	out.WriteString(`font-family="sans-serif" font-size="13">` + "\n")
	out.WriteString(`<rect width="100%" height="100%" fill="white"/><text x="10" y="22" font-weight="bold">`)
	out.WriteString(`Times as good as the peer (logarithmic; a tick is the target)</text>` + "\n")
	for i, r := range rows {
		y := top + step*i
		end := x(r.advantage())
		tick := x(r.atLeast)
		colour := "#2a7f62"
		if _, _, met := r.verdict(); !met {
			colour = "#c9792b"
		}
		label := html.EscapeString(strings.ReplaceAll(r.work+", against "+r.peer, "`", ""))
		fmt.Fprintf(&out, `<text x="10" y="%d">%s</text>`, y+14, label)
		fmt.Fprintf(&out, `<rect x="%.0f" y="%d" width="%.0f" height="18" fill="%s"/>`,
			min(end, even), y, math.Abs(end-even), colour)
		fmt.Fprintf(&out, `<path d="M%.0f %dv24" stroke="black" stroke-width="2"/>`, tick, y-3)
		fmt.Fprintf(&out, `<text x="%.0f" y="%d">%.1f×</text>`+"\n", max(end, tick)+8, y+14, r.advantage())
	}
	fmt.Fprintf(&out, `<path d="M%d %dV%d" stroke="grey"/></svg>`+"\n", even, top-8, height-4)
	return out.String()
}

// publish puts the table and the chart into the manual.
func publish(rows []row) {
	const page = "docs/performance.md"
	const start, end = "<!-- make bench -->\n", "<!-- end -->"
	oldTable := regexp.MustCompile(`(?s)` + start + `.*?` + end)
	updated := oldTable.ReplaceAllLiteral(must(os.ReadFile(page)), []byte(start+table(rows)+end))
	check(os.WriteFile(page, updated, 0o644))
	check(os.WriteFile("docs/performance.svg", []byte(chart(rows)), 0o644))
}
