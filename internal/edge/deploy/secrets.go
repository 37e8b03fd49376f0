package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/edge/store"
)

// Limits on the secrets of one function.
const (
	MaxSecretBytes  = 64 << 10
	maxSecrets      = 128
	maxSecretsBytes = 128 << 10
)

// ErrNoSecret says that a function has no secret of a name.
var ErrNoSecret = errors.New("no such secret")

var secretName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// CheckSecretName does not repeat a wrong name, which may be a value in the wrong place.
func CheckSecretName(name string) error {
	if !secretName.MatchString(name) || name == "__proto__" {
		return &Rejection{Reason: "invalid secret name", Details: "use up to 128 letters, digits and _, as in API_KEY"}
	}
	return nil
}

// Secrets returns when each of a function's secrets was set, by name.
func (reg *Registry) Secrets(name string) (map[string]time.Time, error) {
	r, err := reg.recordOf(name)
	if err != nil {
		return nil, err
	}
	times := map[string]time.Time{}
	for variable, secret := range r.Secrets {
		times[variable] = secret.UpdatedAt
	}
	return times, nil
}

// SetSecrets gives a function variables, all at once. With beforeDeploy, the function need not exist yet.
func (reg *Registry) SetSecrets(name string, values map[string]string, beforeDeploy bool) error {
	for variable, value := range values {
		if err := CheckSecretName(variable); err != nil {
			return err
		}
		if len(value) > MaxSecretBytes || !utf8.ValidString(value) || strings.Contains(value, "\x00") {
			const format = "the value of %s must be UTF-8 text of at most %d KiB, with no NUL"
			return &Rejection{Reason: "invalid secret", Details: fmt.Sprintf(format, variable, MaxSecretBytes>>10)}
		}
	}
	return reg.changeSecrets(name, beforeDeploy, func(secrets map[string]store.Secret) error {
		for variable, value := range values {
			secrets[variable] = store.Secret{Value: value, UpdatedAt: time.Now().UTC()}
		}
		return checkRoom(secrets)
	})
}

func checkRoom(secrets map[string]store.Secret) error {
	size := 0
	for _, secret := range secrets {
		size += len(secret.Value)
	}
	if len(secrets) > maxSecrets || size > maxSecretsBytes {
		details := fmt.Sprintf("a function may have %d, of %d KiB in all", maxSecrets, maxSecretsBytes>>10)
		return &Rejection{Reason: "too many secrets", Details: details}
	}
	return nil
}

// RemoveSecret takes a variable from a function.
func (reg *Registry) RemoveSecret(name, variable string) error {
	return reg.changeSecrets(name, false, func(secrets map[string]store.Secret) error {
		if _, ok := secrets[variable]; !ok {
			return ErrNoSecret
		}
		delete(secrets, variable)
		return nil
	})
}

// changeSecrets does not try the function first, because a secret that has leaked must go even if that breaks it.
func (reg *Registry) changeSecrets(name string, beforeDeploy bool, edit func(map[string]store.Secret) error) error {
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return err
	}
	defer unlock()
	v := reg.Version(name)
	if v == nil && stored.Record == nil && !beforeDeploy {
		return ErrNotFound
	}
	r, err := reg.store.Change(context.Background(), name, store.Change{Edit: func(r *store.Record) error {
		if r.Secrets == nil {
			r.Secrets = map[string]store.Secret{}
		}
		return edit(r.Secrets)
	}})
	if err != nil {
		return err
	}
	return reg.apply(name, store.Entry{Record: r})
}

// takeSecrets gives a deployment the secrets in a record, which may be nil.
func (d *deployment) takeSecrets(r *store.Record) {
	d.revision = ""
	d.secrets = nil
	if r == nil {
		return
	}
	d.revision = r.Revision
	d.secrets = make(map[string]string, len(r.Secrets))
	for variable, secret := range r.Secrets {
		d.secrets[variable] = secret.Value
	}
}

// applySecrets restarts a PATH whose secrets are not those in a record. Hold the name's lock.
func (reg *Registry) applySecrets(v *Version, r *store.Record) error {
	d := new(*v.deployment)
	d.takeSecrets(r)
	if maps.Equal(d.secrets, v.secrets) {
		return nil
	}
	v.Recorder.Log.Info("secrets changed")
	return reg.publish(d.Name, reg.newVersion(d, v.Recorder, false))
}
