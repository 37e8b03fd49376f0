// Package membership says where a router's nodes are. In a cluster that is known to nativesandbox-kubernetes,
// a program apart because client-go would slow the start of any that linked it.
package membership

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
)

// Endpoint is the address of one node.
type Endpoint struct {
	URL string `json:"url"`
	// Leaving means that it takes no new sandbox: its pod is not ready, or is being deleted.
	Leaving bool `json:"leaving,omitempty"`
}

// Source calls found with all the endpoints, at first and at each change, until it fails or ctx ends.
type Source func(ctx context.Context, found func([]Endpoint)) error

// Fixed is a source that never changes.
func Fixed(urls []string) Source {
	return func(ctx context.Context, found func([]Endpoint)) error {
		endpoints := make([]Endpoint, len(urls))
		for i, url := range urls {
			endpoints[i].URL = url
		}
		found(endpoints)
		<-ctx.Done()
		return nil
	}
}

// Service is a Kubernetes Service whose endpoints are nodes.
type Service struct {
	Namespace, Name string
	Scheme          string // that the nodes speak
	Kubeconfig      string // if empty, the pod's own service account
}

// Watch is a Source. The helper reads the Service on its stdin, ends with that, and prints a list a line.
func (s Service) Watch(ctx context.Context, found func([]Endpoint)) error {
	program, err := libexec.Find("", "nativesandbox-kubernetes")
	if err != nil {
		return err
	}
	helper := exec.CommandContext(ctx, program)
	helper.Stderr = os.Stderr
	input, err := helper.StdinPipe()
	if err != nil {
		return err
	}
	output, err := helper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := helper.Start(); err != nil {
		return err
	}
	_ = json.NewEncoder(input).Encode(s) // if the helper has ended, Wait says why
	lists := json.NewDecoder(output)
	for {
		var endpoints []Endpoint
		if lists.Decode(&endpoints) != nil {
			break
		}
		found(endpoints)
	}
	input.Close()
	err = helper.Wait()
	if ctx.Err() != nil {
		return nil
	}
	err = cmp.Or(err, errors.New("the watcher has ended"))
	return fmt.Errorf("cannot watch the service %s/%s: %w", s.Namespace, s.Name, err)
}
