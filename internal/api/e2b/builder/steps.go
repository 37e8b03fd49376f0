package builder

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const maxEnvironBytes = 256 << 10

// installTools adds what E2B's users expect of every template. An image with no way to get them goes without.
// The SDKs' own steps and ready commands run curl, git and pgrep.
const installTools = `
missing=
for tool in bash sudo curl git pgrep; do command -v $tool >/dev/null || missing="$missing $tool"; done
[ -n "$missing" ] || exit 0
# packages NAME lists those that have the missing tools, where NAME has pgrep.
packages() { for tool in $missing ca-certificates; do [ $tool = pgrep ] && echo "$1" || echo $tool; done; }
if command -v apk >/dev/null; then apk add --no-cache $(packages procps)
elif command -v apt-get >/dev/null; then
  apt-get -q -o Acquire::Retries=0 update &&
    DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install $(packages procps)
elif command -v dnf >/dev/null; then dnf -qy install $(packages procps-ng)
elif command -v pacman >/dev/null; then pacman -Syu --noconfirm --needed $(packages procps-ng)
else false
fi || echo "the template goes without these, which cannot be installed:$missing"`

// makeFolder makes the folders up to $1 that are missing, and gives them to the account $2.
const makeFolder = `
make_folder() {
  [ ! -d "$1" ] || return 0
  make_folder "$(dirname "$1")" "$2"
  mkdir "$1"
  chown "$2" "$1"
}
ids_of() { echo "$(id -u "$1"):$(id -g "$1")"; }
`

func (j *job) prepare() (templates.Step, error) {
	isPulled := strings.HasPrefix(j.recipe.Image, "sha256:") && j.plan.FromImage != ""
	if isPulled {
		if err := j.exec(templates.AsRoot(installTools)); err != nil {
			return templates.Step{}, err
		}
	}
	return j.savePrepared(j.recipe.Preparation())
}

func (j *job) savePrepared(preparation *sandbox.Preparation) (templates.Step, error) {
	if err := j.Service.Prepare(j.ctx, j.who(), j.target, preparation); err != nil {
		return templates.Step{}, err
	}
	return j.saveFiles()
}

func (j *job) apply(step Step) error {
	title := step.Type + " " + strings.TrimSpace(strings.Join(step.Args, " "))
	inputs := slices.Concat([]string{step.Type, step.FilesHash}, step.Args)
	switch step.Type {
	case stepRun:
		as := j.recipe
		as.User = cmp.Or(step.arg(1), as.User)
		return j.cachedCommand("RUN "+step.arg(0), inputs, as.Shell(step.arg(0)))
	case stepCopy:
		return j.cached(title, inputs, func() (templates.Step, error) { return j.copyIn(step) })
	case stepEnv:
		return j.cached("ENV", inputs, func() (templates.Step, error) { return j.setVariables(step.Args) })
	case stepUser:
		accounts := templates.Accounts(step.arg(0))
		err := j.cached(title, inputs, func() (templates.Step, error) { return j.savePrepared(accounts) })
		j.recipe.User = step.arg(0)
		return err
	}
	dir := j.absolute(step.arg(0))
	command := templates.AsRoot(makeFolder+`make_folder "$1" "$(ids_of "$2")"`, dir, j.recipe.UserName())
	err := j.cachedCommand(title, inputs, command)
	j.recipe.Dir = dir
	return err
}

func (j *job) cachedCommand(title string, inputs []string, command sandbox.Command) error {
	return j.cached(title, inputs, func() (templates.Step, error) {
		if err := j.exec(command); err != nil {
			return templates.Step{}, err
		}
		return j.saveFiles()
	})
}

// absolute starts a relative path at the build's folder, or at the usual home of its user.
func (j *job) absolute(name string) string {
	home := path.Join("/home", j.recipe.UserName())
	if j.recipe.UserName() == "root" {
		home = "/root"
	}
	switch {
	case path.IsAbs(name):
		return path.Clean(name)
	case name == "~" || strings.HasPrefix(name, "~/"):
		return path.Join(home, name[1:])
	}
	return path.Join(cmp.Or(j.recipe.Dir, home), name)
}

// ask runs a command for what it prints.
func (j *job) ask(command sandbox.Command) (string, error) {
	answer := &templates.Excerpt{Most: maxEnvironBytes}
	command.Stdout = answer
	err := j.exec(command)
	return answer.String(), err
}

// setVariables expands $NAME and ${NAME} as a Dockerfile does, where \$ is a dollar sign.
func (j *job) setVariables(pairs []string) (outcome templates.Step, err error) {
	command := sandbox.Command{Args: []string{"cat", "/proc/self/environ"}, Dir: "/", User: j.recipe.UserName()}
	environ, err := j.ask(command)
	if err != nil {
		return outcome, err
	}
	known := map[string]string{}
	for variable := range strings.SplitSeq(environ, "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		known[name] = value
	}
	for pair := range slices.Chunk(pairs, 2) {
		outcome.Env = append(outcome.Env, pair[0]+"="+expand(pair[1], known))
		if err := j.recipe.WithEnv(outcome.Env...).CheckEnv(); err != nil {
			return outcome, err
		}
	}
	return outcome, nil
}

// reference matches \$, $NAME, ${NAME} and ${NAME:-FALLBACK}. Any other dollar sign is text.
var reference = regexp.MustCompile(`\\\$|\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*(:-[^}]*)?\}`)

// expand stops putting values in once they are more than any variable may hold.
func expand(text string, known map[string]string) string {
	room := maxEnvironBytes
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == `\$` {
			return "$"
		}
		name := strings.TrimSuffix(strings.TrimPrefix(found[1:], "{"), "}")
		name, fallback, _ := strings.Cut(name, ":-")
		if room < 0 {
			return ""
		}
		room -= len(known[name])
		return cmp.Or(known[name], fallback)
	})
}
