package main

import (
	"errors"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const bubblewrapTrue = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 " +
	"--proc /proc --dev /dev /usr/bin/true"

// atRest first lets a pool refill, and the kernel finish with the last trial's namespaces.
func atRest(next trial) trial {
	return func() float64 {
		time.Sleep(120 * time.Millisecond)
		return next()
	}
}

func bubblewrapAtRest() trial { return atRest(timed(strings.Fields(bubblewrapTrue)...)) }

func pool() []row {
	manager := must(sandbox.Open(sandbox.Options{Pool: 4}))
	defer manager.Close()
	check(manager.Warm(interrupted, sandbox.Spec{}, 2))
	round := int64(0)
	fromPool := func(create func(sandbox.Spec) (*sandbox.Sandbox, error)) trial {
		return atRest(func() float64 {
			round++ // each asks for limits that no spare has
			spec := sandbox.Spec{
				Name:   "pooled",
				Memory: units.Bytes((256 + round) << 20), CPUs: 0.5 + float64(round)/1000, Pids: 100 + int(round),
			}
			var sb *sandbox.Sandbox
			took := millisecondsOf(func() {
				sb = must(create(spec))
				execTrue(sb)
			})()
			check(sb.Remove(interrupted))
			if !sb.Pooled() && round > 6 { // by then the pool has learnt of throwaway ones
				check(errors.New("the pool had no spare"))
			}
			return took
		})
	}
	named := fromPool(func(spec sandbox.Spec) (*sandbox.Sandbox, error) { return manager.Create(interrupted, spec) })
	throwaway := fromPool(func(spec sandbox.Spec) (*sandbox.Sandbox, error) {
		return manager.Temporary(interrupted, spec)
	})
	inTurn(2, named, throwaway)
	times := inTurn(40, named, throwaway, bubblewrapAtRest())
	return []row{
		{
			work: "`Create` from a warm pool and a first command", unit: "ms", ours: times[0],
			peer: "bubblewrap's run", theirs: times[2], atLeast: 1,
		},
		{
			work: "`Temporary` from a warm pool and a first command", unit: "ms", ours: times[1],
			peer: "bubblewrap's run", theirs: times[2], atLeast: 1,
		},
	}
}
