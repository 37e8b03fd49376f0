package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func checkJavaScript(ctx context.Context, service *api.Service) (string, error) {
	runtime, err := jshost.InstalledRuntime("")
	if err != nil {
		return "", doctorWarning{err}
	}
	const memoryHog = "const all = []; for (let i = 0; i < 1e7; i++) all.push({ i })"
	scripts := map[sandbox.Reason]sandbox.Script{
		sandbox.ReasonCPULimit:  {Code: "for (;;);", CPUTime: 50 * time.Millisecond},
		sandbox.ReasonHeapLimit: {Code: memoryHog, Heap: units.MiB(16)},
	}
	for want, script := range scripts {
		result, err := service.RunJSAlone(ctx, operator, script)
		if err != nil {
			return "", err
		}
		if result.Reason != want {
			const problem = "a script that should have ended at its %s ended as %q (%s); install nativesandbox again"
			return "", fmt.Errorf(problem, want, result.Reason, result.Message)
		}
	}
	detail := "V8 " + runtime.V8 + " stopped a loop and a memory hog at their limits"
	if runtime.Outdated() {
		return "", doctorWarning{fmt.Errorf("%s, but it gets no security fixes; %s", detail, jshost.NewerV8Remedy)}
	}
	return detail, nil
}
