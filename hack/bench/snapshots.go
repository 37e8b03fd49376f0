package main

func snapshots() []row {
	run("nativesandbox", "create", "parent")
	const fill = "head -c 768M /dev/urandom >large && mkdir /opt/small && cd /opt/small && " +
		"head -c 256M /dev/urandom | split -a 3 -b 256K"
	run("nativesandbox", "exec", "parent", "sh", "-c", fill)
	run("nativesandbox", "snapshot", "create", "parent", "large")
	making := func(args ...string) trial {
		return func() float64 {
			defer run("nativesandbox", "rm", "extra")
			return timed(append([]string{"nativesandbox"}, args...)...)()
		}
	}
	times := inTurn(40,
		making("create", "extra"),
		making("create", "extra", "--from", "large"),
		making("fork", "parent", "extra"))
	against := func(work string, ours sample) row {
		return row{work: work, unit: "ms", ours: ours, peer: "a plain `create`", theirs: times[0], within: 2}
	}
	return []row{
		against("`create --from` a 1 GiB snapshot", times[1]),
		against("`fork` of 1 GiB that has a snapshot", times[2]),
	}
}
