package admin

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// SecretInfo is all that the admin API shows of a secret.
type SecretInfo struct {
	Name      string    `json:"name"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (api *API) listSecrets(_ *http.Request, name string) (any, error) {
	times, err := api.Functions.Secrets(name)
	infos := []SecretInfo{}
	for _, variable := range slices.Sorted(maps.Keys(times)) {
		infos = append(infos, SecretInfo{Name: variable, UpdatedAt: times[variable]})
	}
	return infos, err
}

func (api *API) patchSecrets(r *http.Request, name string) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	body = bytes.TrimSpace(bundle.DecodeText(body))
	var values map[string]string
	// The decoder's own error would quote a part of the body.
	if !utf8.Valid(body) || json.Unmarshal(body, &values) != nil || len(values) == 0 {
		return nil, invalidJSON(`give names and values, as in {"API_KEY":"…"}`)
	}
	if err := api.Functions.SetSecrets(name, values, isOn(r, "before_deploy")); err != nil {
		return nil, err
	}
	return api.listSecrets(r, name)
}

func (api *API) deleteSecret(r *http.Request, name string) (any, error) {
	return map[string]string{"status": "deleted"}, api.Functions.RemoveSecret(name, r.PathValue("variable"))
}
