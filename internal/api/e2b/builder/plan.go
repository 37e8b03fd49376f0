package builder

import (
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const (
	maxSteps = 200
	// maxCommandBytes is beneath the kernel's limit on one argument.
	maxCommandBytes = 120 << 10
)

// The types of a step.
const (
	stepRun     = "RUN"
	stepCopy    = "COPY"
	stepEnv     = "ENV"
	stepWorkdir = "WORKDIR"
	stepUser    = "USER"
)

// Plan is a build as an SDK sends it.
type Plan struct {
	FromImage    string   `json:"fromImage"`
	FromTemplate string   `json:"fromTemplate"`
	Registry     Registry `json:"fromImageRegistry"`
	Steps        []Step   `json:"steps"`
	StartCommand string   `json:"startCmd"`
	ReadyCommand string   `json:"readyCmd"`
	// Force skips the cache.
	Force bool `json:"force"`

	// Borrowed stands for FromTemplate, if that is on another node.
	Borrowed *templates.Recipe `json:"-"`
}

// Registry holds the credentials for FromImage, by name. They are never stored.
type Registry map[string]string

// Step is one instruction.
type Step struct {
	Type      string   `json:"type"`
	Args      []string `json:"args"`
	FilesHash string   `json:"filesHash"`
	// Force skips the cache from here on.
	Force bool `json:"force"`

	// The SDK has acted on these by the time that it sends them.
	ForceUpload     bool `json:"forceUpload"`
	ResolveSymlinks bool `json:"resolveSymlinks"`
	Gzip            bool `json:"gzip"`
}

// arg is empty for one that was left out.
func (s Step) arg(index int) string {
	if index >= len(s.Args) {
		return ""
	}
	return s.Args[index]
}

func (p Plan) check() error {
	switch {
	case (p.FromImage == "") == (p.FromTemplate == ""):
		return invalid("a build needs either fromImage or fromTemplate")
	case len(p.Registry) > 0 && p.Registry["type"] != "registry":
		const problem = "this server does not offer %.20q credentials; give a user name and a password"
		return invalid(problem, p.Registry["type"])
	case len(p.Steps) > maxSteps:
		return invalid("a build has at most %d steps", maxSteps)
	case max(len(p.StartCommand), len(p.ReadyCommand)) > maxCommandBytes:
		return invalid("a start or a ready command has at most %d bytes", maxCommandBytes)
	}
	for i, step := range p.Steps {
		if err := step.check(); err != nil {
			return invalid("step %d: %v", i+1, err)
		}
	}
	return nil
}

var (
	hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	modePattern = regexp.MustCompile(`^[0-7]{0,4}$`)
)

func (s Step) check() error {
	if s.arg(0) == "" || len(strings.Join(s.Args, " ")) > maxCommandBytes {
		return invalid("it needs arguments, of at most %d bytes", maxCommandBytes)
	}
	switch s.Type {
	case stepRun, stepWorkdir:
		return nil
	case stepUser:
		return templates.CheckUser(s.arg(0))
	case stepEnv:
		return checkVariables(s.Args)
	case stepCopy:
		if s.arg(1) == "" || !modePattern.MatchString(s.arg(3)) {
			return invalid("COPY takes a source, a destination, an owner and a mode in octal")
		}
		return checkHash(s.FilesHash)
	}
	return invalid("this server does not offer the type %.20q", s.Type)
}

func checkVariables(args []string) error {
	if len(args)%2 != 0 {
		return invalid("ENV takes names and values in pairs")
	}
	for i := 0; i < len(args); i += 2 {
		if args[i] == "" || strings.Contains(args[i], "=") {
			return invalid("%.80q is no name for a variable", args[i])
		}
	}
	return nil
}

func checkHash(hash string) error {
	if !hashPattern.MatchString(hash) {
		return invalid("the hash of the files must be 64 hexadecimal digits")
	}
	return nil
}
