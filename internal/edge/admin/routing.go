package admin

import (
	"io"
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
)

func (api *API) getRouting(*http.Request) (any, error) {
	table := api.Router.Table()
	if table == nil {
		return map[string]any{"enabled": false, "source": nil, "routes": []any{}}, nil
	}
	return map[string]any{"enabled": true, "source": table.Source, "routes": table.Routes}, nil
}

func readTable(r *http.Request) (*routing.Table, error) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	table, err := routing.ParseTable("routing manifest", text)
	if err != nil {
		return nil, &apiError{status: 400, Text: "invalid routing manifest", Details: err.Error(), Valid: new(false)}
	}
	return table, nil
}

func (api *API) putRouting(r *http.Request) (any, error) {
	table, err := readTable(r)
	if err != nil {
		return nil, err
	}
	table.Source = "admin-api"
	if err := api.Router.Save(r.Context(), table); err != nil {
		return nil, err
	}
	return map[string]any{"enabled": true, "source": table.Source, "routeCount": len(table.Routes)}, nil
}

func validateRouting(r *http.Request) (any, error) {
	table, err := readTable(r)
	if err != nil {
		return nil, err
	}
	return map[string]any{"valid": true, "manifestVersion": 1, "routeCount": len(table.Routes)}, nil
}
