package sandbox

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// VisitDir is ReadDir for a part of a large folder, whose links alone can take hundreds of MiB to describe.
// It passes over the first skip entries, and calls visit for each of the rest until that returns false.
func (s *Sandbox) VisitDir(ctx context.Context, name string, skip int, visit func(FileInfo) bool) error {
	if skip < 0 {
		return errorOf(ErrInvalid, "cannot skip %d entries; start at 0", skip)
	}
	return s.onFiles(ctx, name, reading, func(root confined.Root, path string) error {
		return root.VisitDir(path, maxReadDir, skip, func(entry confined.Entry) bool { return visit(fileInfo(entry)) })
	})
}
