// Package layers turns the folders that a sandbox writes to into layers: folders that never change, in the form
// that overlayfs stacks. It needs the right to read every file and to give it any of the sandbox's owners.
//
// Layers share no file by a hard link, because a program would see the link count, and some, like gzip, act on it.
//
//   - tree.go and cursor.go read a hostile folder of any shape.
//   - diff.go finds what has changed since the folder was last saved, as its note, in note.go, describes it.
//   - merge.go keeps a stack short.
//   - write.go and attributes.go make the new layer.
//   - flatten.go lists a stack as entries that can leave the host, and build.go makes a layer of such entries.
package layers

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Files is the folder, within that of a layer, that overlayfs is given.
const Files = "root"

// Layer names one layer. A stack of them has its top first.
type Layer struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"` // about what it takes on disk
}

// Part is one folder that a sandbox writes to.
type Part struct {
	Name string
	// Plain says that it is an ordinary folder. Otherwise it is the upper layer of an overlay on Base.
	Plain bool
	Base  []Layer
	// Note is the file that its last saving left, if the layers that this names are all still stored.
	Note string
}

// Job saves the parts of one sandbox.
type Job struct {
	Parts []Part
	// Stored holds the layers that exist. The new ones go in Drafts, and each part's new note in Notes.
	Stored, Drafts, Notes string
	// Rootless says that the overlays keep their marks in user attributes.
	Rootless bool
}

// Run returns the stack that shows each part. The folders, one for each part, must not change until it calls copied.
func (j Job) Run(ctx context.Context, folders []*os.File, copied func()) (map[string][]Layer, error) {
	trees := make([]*tree, len(j.Parts))
	notes := make([]Note, len(j.Parts))
	for i, part := range j.Parts {
		var err error
		trees[i], err = scan(folders[i], part.Plain, marksFor(j.Rootless))
		if err == nil {
			notes[i], err = j.capture(ctx, part, trees[i])
			trees[i].close()
		}
		if err != nil {
			return nil, fmt.Errorf("save its %s: %w", part.Name, err)
		}
	}
	for _, tree := range trees {
		time.Sleep(tree.timeToNextTick())
	}
	copied()

	stacks := map[string][]Layer{}
	for i, part := range j.Parts {
		note := notes[i]
		var err error
		note.Stack, err = j.shorten(ctx, note.Stack)
		if err != nil {
			return nil, fmt.Errorf("merge the layers of its %s: %w", part.Name, err)
		}
		if err := note.write(filepath.Join(j.Notes, part.Name), trees[i].root); err != nil {
			return nil, err
		}
		stacks[part.Name] = note.Stack
	}
	return stacks, nil
}

// capture copies what has changed onto the last stack, or else the whole folder onto the base.
func (j Job) capture(ctx context.Context, part Part, now *tree) (Note, error) {
	plan := whole(now.root)
	under := Note{Stack: part.Base}
	if last, before, err := readWholeNote(part.Note); err == nil {
		changes, possible := diff(before, now.root)
		if possible && changes == nil {
			return last, nil
		}
		if possible && isWorthStacking(last.OwnBytes, changes.bytes(), plan.bytes()) {
			plan = changes
			under = last
		}
	}
	layer, err := j.write(ctx, plan)
	return Note{Stack: slices.Concat([]Layer{layer}, under.Stack), OwnBytes: under.OwnBytes + layer.Bytes}, err
}

// isWorthStacking says no if a new layer on the earlier ones would keep more bytes of files that are gone than it
// saves in copying. Otherwise a sandbox's latest snapshot would hold on to the space of all that it ever wrote.
func isWorthStacking(earlier, changed, all int64) bool {
	const slack = 1 << 20
	gone := earlier + changed - all
	saved := all - changed
	return gone <= saved+slack
}

func (j Job) write(ctx context.Context, plan *item) (Layer, error) {
	layer := Layer{ID: rand.Text(), Bytes: plan.bytes()}
	return layer, writeLayer(ctx, filepath.Join(j.Drafts, layer.ID), plan, marksFor(j.Rootless))
}
