package libexec

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

const commandPackages = "github.com/nativesandbox/nativesandbox/cmd/"

// Installed lists our programs in every folder that Find may search, whether dir is given to it or
// not. It goes by what the folders hold, so a new helper needs no mention here. The paths may be links.
func Installed(dir string) []string {
	var programs []string
	folders := []string{dir, os.Getenv(Variable)}
	if self, err := os.Executable(); err == nil {
		folders = append(folders, foldersNear(self)...)
		if isOurCommand() { // under any name
			programs = append(programs, self)
		}
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(folder) {
			continue
		}
		folders = append(folders, folder)
		if cli, err := filepath.EvalSymlinks(filepath.Join(folder, command)); err == nil {
			folders = append(folders, foldersNear(cli)...)
		}
	}
	slices.Sort(folders)
	for _, folder := range slices.Compact(folders) {
		programs = append(programs, programsIn(folder)...)
	}
	return programs
}

func isOurCommand() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && strings.HasPrefix(build.Path, commandPackages)
}

// programsIn lists the programs with our names, and the folders with our names that hold one, as the runtime's does.
func programsIn(folder string) (programs []string) {
	for _, path := range withOurNames(folder) {
		if isProgram(path) || slices.ContainsFunc(withOurNames(path), isProgram) {
			programs = append(programs, path)
		}
	}
	return programs
}

func withOurNames(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // most of the folders do not exist
	for _, entry := range entries {
		if entry.Name() == command || strings.HasPrefix(entry.Name(), command+"-") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
