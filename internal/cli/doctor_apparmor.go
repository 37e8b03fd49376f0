package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
)

const appArmorFile = "/etc/apparmor.d/nativesandbox"

// checkAppArmor is for a host where a program with no profile has no capabilities in a user namespace
// that it makes. Both the command and its helpers make one, and they are installed in different folders.
func checkAppArmor() error {
	command, err := os.Executable() // with links resolved, as AppArmor sees it
	if err != nil {
		return err
	}
	launcher, err := libexec.Find("", "nativesandbox-launcher")
	if err != nil {
		return err
	}
	launcher, err = filepath.EvalSymlinks(launcher)
	if err != nil {
		return err
	}
	patterns := []string{escapeAppArmor(filepath.Dir(launcher)) + "/nativesandbox*"}
	if filepath.Dir(command) != filepath.Dir(launcher) {
		patterns = append(patterns, escapeAppArmor(command))
	}

	installed, _ := os.ReadFile(appArmorFile)
	profiles := "  abi <abi/4.0>,\n"
	complete := true
	for i, pattern := range patterns {
		name := []string{"nativesandbox", "nativesandbox-command"}[i]
		profiles += fmt.Sprintf("  profile %s \"%s\" flags=(unconfined) { userns, }\n", name, pattern)
		complete = complete && strings.Contains(string(installed), pattern)
	}
	if complete {
		return nil
	}
	return doctorWarning{fmt.Errorf("AppArmor restricts them; if the next checks fail, "+
		"put this in %s and run `sudo apparmor_parser -r %[1]s`:\n%s"+
		"A Go program that imports pkg/sandbox needs such a profile for its own path", appArmorFile, profiles)}
}

var appArmorSpecial = regexp.MustCompile(`[][*?{}^"\\]`)

// escapeAppArmor makes a path match only itself.
func escapeAppArmor(path string) string { return appArmorSpecial.ReplaceAllString(path, `\$0`) }
