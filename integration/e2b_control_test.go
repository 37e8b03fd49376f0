//go:build integration

package integration

import "testing"

func TestE2BSDKManagesSandboxes(t *testing.T) {
	t.Parallel()
	newE2BServer(t).runSuite("control")
}
