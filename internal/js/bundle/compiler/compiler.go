// Package compiler does a bundle.Job, with esbuild to parse and link.
//
// esbuild is given no file to read. Its resolver follows package.json, tsconfig.json
// and source maps wherever they lead, so every name is resolved here instead.
package compiler

import (
	"fmt"
	"path"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// OnSource is told how many bytes of source a job has read so far, one call at a time, before they are parsed.
var OnSource = func(int) {}

// Do does a job. Hostile sources can make it use any amount of memory, stack and time.
func Do(job bundle.Job) (outcome bundle.Outcome) {
	var err error
	switch {
	case job.Version != bundle.JobVersion:
		err = fmt.Errorf(
			"%s is of another release than the program that started it; restart that, or install both again",
			bundle.Helper,
		)
	case job.Root != "":
		outcome.Program, err = buildFolder(job, func(file string) { outcome.Inputs = append(outcome.Inputs, file) })
	case job.Graph != nil:
		outcome.Program, err = build(graphSources{job.Graph}, job, "")
	default:
		outcome.Program, err = build(textSource(job.Text), job, "")
	}
	if err != nil {
		outcome.Program = nil
		outcome.Error = err.Error()
	}
	return outcome
}

func buildFolder(job bundle.Job, onInput func(string)) (*bundle.Program, error) {
	root, err := bundle.OpenRoot(job.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	root.OnInput = onInput
	sources := &folderSources{root: root, noNode: job.Workflow}
	if err := sources.readTSConfig(path.Dir(job.Entry)); err != nil {
		return nil, err
	}
	if err := sources.readImportMap(path.Dir(job.Entry)); err != nil {
		return nil, err
	}
	return build(sources, job, sources.tsconfig.forCompiler())
}

type textSource string

func (textSource) resolve(specifier, _ string, _ bool) (target, error) {
	return target{}, missingf("cannot import %q: code given as text can import only built-in modules", specifier)
}

func (t textSource) load(name string) (module, error) {
	return module{source: []byte(t), syntax: syntaxOf(name)}, nil
}

func (textSource) list(string) []string { return nil }
