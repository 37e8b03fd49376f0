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
	const plain = "a plain `create`"
	return []row{
		{work: "`create --from` a 1 GiB snapshot", unit: "ms", ours: times[1], peer: plain, theirs: times[0], within: 2},
		{work: "`fork` of 1 GiB that has a snapshot", unit: "ms", ours: times[2], peer: plain, theirs: times[0], within: 2},
	}
}
