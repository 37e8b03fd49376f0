package vfs_test

import (
	"fmt"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

// BenchmarkStep is what a workflow's step costs that writes one file, among few others and among many.
func BenchmarkStep(b *testing.B) {
	for _, files := range []int{10, 9000} {
		b.Run(fmt.Sprint("files=", files), func(b *testing.B) {
			tree := vfs.NewTree(vfs.Quota{TotalBytes: 1 << 20, FileBytes: 1})
			for i := range files {
				must(b, tree.WriteFile(fmt.Sprint(i), []byte("x")))
			}
			for b.Loop() {
				draft := tree.Clone()
				must(b, draft.WriteFile("0", []byte("y")))
				must(b, tree.Apply(vfs.Diff(tree, draft)))
			}
		})
	}
}
