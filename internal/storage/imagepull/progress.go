package imagepull

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// bars shows a bar for each layer on a terminal, and elsewhere a line as each is done.
type bars struct {
	screen *mpb.Progress // nil without a terminal
	layers []*bar
}

type bar struct {
	out    io.Writer
	label  string
	stage  atomic.Value
	read   atomic.Int64 // in this stage
	screen *mpb.Bar
}

// newBars leaves out the first layers, which are stored.
func newBars(out io.Writer, image *image, stored int) *bars {
	all := &bars{}
	file, ok := out.(*os.File)
	if ok && term.IsTerminal(int(file.Fd())) {
		all.screen = mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
	}
	for i, layer := range image.layers {
		b := &bar{out: out, label: fmt.Sprintf("layer %d/%d %.12s", i+1, len(image.layers), image.diffIDs[i].Hex)}
		if i < stored {
			fmt.Fprintf(out, "%s is already stored\n", b.label)
			continue
		}
		b.stage.Store("waiting")
		if all.screen != nil {
			// A bar made with no total does not end by itself when a stage does.
			b.screen = all.screen.AddBar(0,
				mpb.PrependDecorators(decor.Name(b.label, decor.WCSyncSpaceR),
					decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%-11s", b.stage.Load()) })),
				mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
					return units.Bytes(b.read.Load()).Rounded()
				})))
			b.screen.SetTotal(layer.size, false)
		}
		all.layers = append(all.layers, b)
	}
	return all
}

func (b *bars) layer(i int) *bar { return b.layers[i] }

func (b *bars) close() {
	if b.screen == nil {
		return
	}
	for _, layer := range b.layers {
		layer.screen.Abort(false) // no effect on a finished bar
	}
	b.screen.Wait()
}

// track starts a stage, which advances as the returned reader is read.
func (b *bar) track(stage string, source io.Reader) io.Reader {
	b.stage.Store(stage)
	b.read.Store(0)
	return io.TeeReader(source, b)
}

func (b *bar) Write(p []byte) (int, error) {
	if read := b.read.Add(int64(len(p))); b.screen != nil {
		b.screen.SetCurrent(read)
	}
	return len(p), nil
}

func (b *bar) finish() {
	if b.stage.Store("done"); b.screen != nil {
		b.screen.SetTotal(-1, true)
	} else {
		fmt.Fprintf(b.out, "%s done, %s\n", b.label, units.Bytes(b.read.Load()).Rounded())
	}
}
