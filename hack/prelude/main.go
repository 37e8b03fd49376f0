// Command prelude compiles each TypeScript file of the prelude into a unit: a
// CommonJS module that names other units by their paths and holds its own libraries.
//
//	go run ./hack/prelude pkg/jsworker/prelude OUTDIR
package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: prelude PACKAGE OUTDIR")
	}
	if err := build(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func build(pkg, out string) (err error) {
	pkg, err = filepath.Abs(pkg)
	if err != nil {
		return err
	}
	out, err = filepath.Abs(out)
	if err != nil {
		return err
	}
	var manifest struct {
		// Units maps a library's name to the unit that holds it, so that other libraries share that copy.
		Units map[string]string `json:"units"`
	}
	encoded, err := os.ReadFile(filepath.Join(pkg, "package.json"))
	if err == nil {
		err = json.Unmarshal(encoded, &manifest)
	}
	if err != nil {
		return err
	}
	src := filepath.Join(pkg, "src")
	return fs.WalkDir(os.DirFS(src), ".", func(file string, _ fs.DirEntry, err error) error {
		unit, isSource := strings.CutSuffix(file, ".ts")
		if err != nil || !isSource || strings.HasSuffix(unit, ".d") {
			return err
		}
		result := api.Build(api.BuildOptions{
			AbsWorkingDir: pkg,
			EntryPoints:   []string{filepath.Join(src, file)},
			Outfile:       filepath.Join(out, unit+".js"),
			Bundle:        true,
			Write:         true,
			Format:        api.FormatCommonJS,
			Platform:      api.PlatformBrowser,
			Target:        api.ES2022,
			// A sloppy function would show its caller and its arguments to the code that it calls.
			Banner: map[string]string{"js": `"use strict";`},
			// A program may define window, and must not make a library take us for a browser.
			Define:           map[string]string{"process.env.NODE_ENV": `"production"`, "window": "undefined"},
			MinifyWhitespace: true,
			LegalComments:    api.LegalCommentsNone,
			LogLevel:         api.LogLevelWarning,
			Plugins:          []api.Plugin{linkUnits(src, unit, manifest.Units)},
		})
		if len(result.Errors) > 0 {
			return errors.New("the prelude does not compile")
		}
		return nil
	})
}

func linkUnits(src, unit string, shared map[string]string) api.Plugin {
	resolve := func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		holder, ok := shared[args.Path]
		if ok && holder != unit {
			return api.OnResolveResult{Path: holder, External: true}, nil
		}
		name, inside := strings.CutPrefix(filepath.Join(args.ResolveDir, args.Path), src+"/")
		if args.Kind == api.ResolveEntryPoint || !inside || !strings.HasPrefix(args.Path, ".") ||
			strings.HasSuffix(name, ".json") {
			return api.OnResolveResult{}, nil
		}
		return api.OnResolveResult{Path: name, External: true}, nil
	}
	return api.Plugin{Name: "units", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, resolve)
	}}
}
