package box

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// What a sandbox gets that asks for nothing, unless a ceiling is lower.
const (
	usualMemoryMiB = 512
	usualCPUs      = 1
	usualPids      = 512
)

// Grant holds the operator's ceilings on the sandbox of each invocation, and its network.
type Grant struct {
	Memory units.Size
	CPUs   float64
	Pids   int
	Disk   units.Size // zero means no cap
	// Images are those that may be asked for besides "host". The first is the default.
	Images []string

	// AllowHosts is all that it may reach. With none, its network is none.
	AllowHosts      []string
	AllowPrivateNet []netip.Prefix
	Secrets         []sandbox.Secret
}

// askedSpec is all that a workflow can say of its sandbox. It has no way to name a path or a port of the host.
type askedSpec struct {
	Memory  size              `json:"memory"`
	CPUs    float64           `json:"cpus"`
	Pids    int               `json:"pids"`
	Disk    size              `json:"disk"`
	Image   string            `json:"image"`
	Runtime string            `json:"runtime"`
	Env     map[string]string `json:"env"`
	Network sandbox.Network   `json:"network"`
}

// size is a number of mebibytes, as in the SDK, or text with a unit.
type size struct{ units.Size }

func (s *size) UnmarshalJSON(encoded []byte) (err error) {
	text := string(encoded) + "MiB"
	if encoded[0] == '"' {
		err = json.Unmarshal(encoded, &text)
	}
	if err == nil {
		s.Size, err = units.Parse(text)
	}
	return err
}

// refuse returns an error that the step is told of.
func refuse(format string, args ...any) error {
	return &jshost.Failure{Code: "refused", Message: fmt.Sprintf(format, args...)}
}

func decode(encoded []byte, into any, what string) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse("%s is not valid: %.300s", what, err)
	}
	return nil
}

// specOf returns the sandbox that a workflow asks for, if the grant allows it.
func (g *Grant) specOf(encoded json.RawMessage) (sandbox.Spec, error) {
	var asked askedSpec
	if err := decode(encoded, &asked, "the spec of the sandbox"); err != nil {
		return sandbox.Spec{}, err
	}
	spec := sandbox.Spec{
		Memory: cmp.Or(asked.Memory.Size, units.Bytes(min(usualMemoryMiB<<20, g.Memory.Bytes()))),
		CPUs:   cmp.Or(asked.CPUs, min(usualCPUs, g.CPUs)),
		Pids:   cmp.Or(asked.Pids, min(usualPids, g.Pids)),
		Disk:   cmp.Or(asked.Disk.Size, g.Disk),
	}
	const over = "the sandbox may have at most %v %s; the operator can raise that with --sandbox-%[2]s"
	switch {
	case spec.Memory.Bytes() > g.Memory.Bytes():
		return spec, refuse(over, g.Memory, "memory")
	case spec.CPUs > g.CPUs:
		return spec, refuse(over, g.CPUs, "cpus")
	case spec.Pids > g.Pids:
		return spec, refuse(over, g.Pids, "pids")
	case spec.Disk.Bytes() > g.Disk.Bytes(): // a disk takes its space at once
		return spec, refuse(over, g.Disk, "disk")
	}
	var err error
	spec.Env, err = variables(asked.Env)
	if err != nil {
		return spec, err
	}
	spec.Image, err = g.imageOf(asked)
	if err != nil {
		return spec, err
	}
	return spec, g.connect(&spec, asked.Network)
}

func variables(env map[string]string) (list []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.Contains(name, "=") {
			return nil, refuse("%.80q is not the name of a variable", name)
		}
		list = append(list, name+"="+env[name])
	}
	return list, nil
}

// imageOf allows only listed images: the name of another could be a host's path, or carry data to a registry.
func (g *Grant) imageOf(asked askedSpec) (image string, err error) {
	allowed := append(slices.Clone(g.Images), "host")
	image = asked.Image
	if image == "" && asked.Runtime != "" {
		image, err = sandbox.RuntimeImage(asked.Runtime)
		if err != nil {
			return "", refuse("%v", err)
		}
	}
	image = cmp.Or(image, allowed[0])
	if !slices.Contains(allowed, image) {
		return "", refuse("the image %.200q is not granted; the operator can add it with --sandbox-image", image)
	}
	return image, nil
}

func (g *Grant) connect(spec *sandbox.Spec, asked sandbox.Network) error {
	isGranted := len(g.AllowHosts) > 0
	switch {
	case asked == sandbox.NetworkNone || asked == "" && !isGranted:
		spec.Network = sandbox.NetworkNone
	case (asked == sandbox.NetworkBridge || asked == "") && isGranted:
		spec.Network = sandbox.NetworkBridge
		spec.AllowHosts = g.AllowHosts
		spec.AllowPrivateNet = g.AllowPrivateNet
		spec.Secrets = g.Secrets
	default:
		return refuse("the network %.40q is not granted; the operator can grant hosts with --allow-host", asked)
	}
	return nil
}
