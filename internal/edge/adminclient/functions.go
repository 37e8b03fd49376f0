package adminclient

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
)

// Functions lists the functions, by name.
func (c *Client) Functions(ctx context.Context) ([]admin.FunctionInfo, error) {
	return call[[]admin.FunctionInfo](ctx, c, "GET", "/functions", nil, nil)
}

// Versions lists a function's stored versions, the newest first.
func (c *Client) Versions(ctx context.Context, name string) ([]admin.VersionInfo, error) {
	return call[[]admin.VersionInfo](ctx, c, "GET", functionPath(name)+"/versions", nil, nil)
}

// Rollback has a stored version serve: that with a number, or with 0, the one before.
func (c *Client) Rollback(ctx context.Context, name string, number int) (admin.FunctionInfo, error) {
	path := functionPath(name) + "/rollback"
	if number != 0 {
		path += fmt.Sprintf("?version=%d", number)
	}
	return call[admin.FunctionInfo](ctx, c, "POST", path, nil, nil)
}

// Remove deletes a function.
func (c *Client) Remove(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, "DELETE", functionPath(name), nil, nil)
	return err
}

// Logs opens a function's latest entries, each a line of JSON. With follow, they go on for as long as the function.
func (c *Client) Logs(ctx context.Context, name string, follow bool) (io.ReadCloser, error) {
	response, err := c.send(ctx, "GET", fmt.Sprintf("%s/logs?follow=%t", functionPath(name), follow), nil, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Secrets lists the names of a function's secrets.
func (c *Client) Secrets(ctx context.Context, name string) ([]admin.SecretInfo, error) {
	return call[[]admin.SecretInfo](ctx, c, "GET", functionPath(name)+"/secrets", nil, nil)
}

// SetSecrets sets some of a function's secrets, and lists all. With beforeDeploy, the function need not exist yet.
func (c *Client) SetSecrets(
	ctx context.Context, name string, values map[string]string, beforeDeploy bool,
) ([]admin.SecretInfo, error) {
	body, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	path := fmt.Sprintf("%s/secrets?before_deploy=%t", functionPath(name), beforeDeploy)
	return call[[]admin.SecretInfo](ctx, c, "PATCH", path, body, nil)
}

// RemoveSecret takes a secret from a function.
func (c *Client) RemoveSecret(ctx context.Context, name, variable string) error {
	_, err := call[struct{}](ctx, c, "DELETE", functionPath(name)+"/secrets/"+url.PathEscape(variable), nil, nil)
	return err
}
