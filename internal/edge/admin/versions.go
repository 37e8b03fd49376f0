package admin

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

// VersionInfo describes a stored version of a function.
type VersionInfo struct {
	Version    int       `json:"version"`
	Serving    bool      `json:"serving"`
	DeployedAt time.Time `json:"deployed_at"`
	Bytes      int       `json:"bytes"`
	SHA256     string    `json:"sha256"`
}

func (api *API) listVersions(_ *http.Request, name string) (any, error) {
	versions, serving, err := api.Functions.History(name)
	infos := []VersionInfo{}
	for _, v := range slices.Backward(versions) {
		infos = append(infos, VersionInfo{
			Version:    v.Number,
			Serving:    v.Number == serving,
			DeployedAt: v.DeployedAt,
			Bytes:      v.Bytes,
			SHA256:     v.SHA256,
		})
	}
	return infos, err
}

func (api *API) rollBack(r *http.Request, name string) (any, error) {
	query := r.URL.Query()
	if !query.Has("version") {
		return api.deployed(api.Functions.Rollback(name, 0))
	}
	number, err := strconv.Atoi(query.Get("version"))
	if err != nil || number < 1 {
		return nil, fail(400, "invalid version; expected a number from 1")
	}
	return api.deployed(api.Functions.Rollback(name, number))
}
