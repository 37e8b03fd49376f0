package workflow

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
	"github.com/nativesandbox/nativesandbox/internal/workflow/box"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// usualSilence is how long a model's client waits for an answer by default.
const usualSilence = 10 * time.Minute

// ErrNeedsGrant ends a run with no grant, of an invocation that has had one, where the code would use it.
// So a flag that was forgotten is not journaled as the failure of a step.
var ErrNeedsGrant = errors.New("the invocation has run with grants, and needs them to go on")

// Grant is what the operator lets a workflow's steps reach. Its zero value is nothing.
type Grant struct {
	// Guard makes the connections of fetch. With one, a step's body also has timers, crypto and the real clock.
	Guard *egress.Guard
	// Env has the variables, with its placeholder for a bound secret.
	Env map[string]string
	// Secrets are the values of the bound secrets, which a server might echo.
	Secrets []string
	// Sandbox, if set, lets an invocation have one.
	Sandbox *box.Grant

	// silence, if set, replaces usualSilence as the longest that fetch waits for a server.
	silence time.Duration
}

func (r *Runner) grantOf(workflow string) Grant {
	if r.GrantOf == nil {
		return Grant{}
	}
	return r.GrantOf(workflow)
}

// refuseChild is Options.NewChild while a grant is withheld. The child may need that grant, and would fail without it.
func refuseChild(context.Context, string) (journal.Invocation, error) {
	return journal.Invocation{}, ErrNeedsGrant
}

// withoutReach keeps the globals and the variables that a module needs to load, and lets it do nothing.
func (g Grant) withoutReach() Grant {
	if g.Guard != nil {
		g.Guard = g.Guard.For(egress.Policy{Allow: egress.Allowlist{}})
	}
	g.Sandbox = nil
	return g
}

// shortestSecret is where a value becomes too likely to be a part of other text.
const shortestSecret = 8

// redactor strikes the secrets from JSON, where they may also be in the base64 of a file. It is nil if there are none.
func (g Grant) redactor() *strings.Replacer {
	var pairs []string
	for _, secret := range g.Secrets {
		if len(secret) < shortestSecret {
			continue
		}
		pairs = append(pairs, insideJSON(secret), "[secret]", insideJSON(insideJSON(secret)), "[secret]")
		for skipped := range 3 { // how its bytes fall into base64's groups of three
			groups := []byte(secret[skipped : len(secret)-(len(secret)-skipped)%3])
			stars := []byte(strings.Repeat("*", len(groups)))
			pairs = append(pairs, base64.StdEncoding.EncodeToString(groups), base64.StdEncoding.EncodeToString(stars))
		}
	}
	if pairs == nil {
		return nil
	}
	return strings.NewReplacer(pairs...)
}

// insideJSON returns text as JavaScript writes it between quotes.
func insideJSON(text string) string {
	quoted, _ := plainjson.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
