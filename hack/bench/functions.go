package main

import (
	"path/filepath"
	"strconv"
	"time"
)

const lastRelease = "build/released-whole/nativesandbox"

// againstWorkerd puts a function of the work folder under load, here and in workerd.
func againstWorkerd(name string, connections int) (ours, theirs load) {
	loads := underLoad(servingBoth(name), "/"+name+"/?user=ada", "--connections="+strconv.Itoa(connections))
	return loads[0], loads[1]
}

func servingBoth(name string) []server {
	file := filepath.Join(work, name+".js")
	return []server{serveFiles(file), startWorkerd(file, "")}
}

func helloWorld() (ours, workerd, release load) {
	file := filepath.Join(work, "hello.js")
	released := startGateway(lastRelease, "release", releaseAddress, "--admin", "off", file)
	loads := underLoad(append(servingBoth("hello"), released), "/hello/?user=ada", "--connections=64")
	return loads[0], loads[1], loads[2]
}

func firstReplies() []sample {
	file := filepath.Join(work, "hello.js")
	bundle := bundleOf(file)
	workerd := workerdCommand(file, "")
	defer serveStored("deploys").stop()
	const settle = 300 * time.Millisecond // for the gateway to start its next spare worker
	deploys := 0
	return inTurn(20, func() float64 {
		deploys++
		function := adminURL(deploys)
		defer time.Sleep(settle)
		defer func() { check(send("DELETE", function, nil)) }()
		return millisecondsOf(func() {
			check(send("PUT", function, bundle))
			check(send("GET", functionURL(deploys), nil))
		})()
	}, func() float64 {
		stop := func() {}
		defer func() { stop() }()
		return millisecondsOf(func() {
			_, stop = start(workerd...)
			awaitReply("http://" + workerdAddress + "/")
		})()
	})
}

func functions() []row {
	hello, theirHello, releaseHello := helloWorld()
	hono, theirHono := againstWorkerd("hono", 64)
	stream, theirStream := againstWorkerd("stream", 4)
	first := firstReplies()
	return []row{
		{
			work: "Hello world, requests per CPU-second",
			ours: hello.perCPUSecond,
			peer: "workerd", theirs: theirHello.perCPUSecond, moreIsBetter: true, atLeast: 1.5,
		},
		{work: "Hello world, p99", unit: "ms", ours: hello.p99, peer: "workerd", theirs: theirHello.p99, atLeast: 1},
		{
			work: "Hello world, requests per CPU-second",
			ours: hello.perCPUSecond,
			peer: "the last release", theirs: releaseHello.perCPUSecond, moreIsBetter: true, atLeast: 1.5,
		},
		{
			work: "Hello world, p99", unit: "ms",
			ours: hello.p99,
			peer: "the last release", theirs: releaseHello.p99, atLeast: 1,
		},
		{
			work: "Hono JSON route, requests a second",
			ours: hono.perSecond,
			peer: "workerd", theirs: theirHono.perSecond, moreIsBetter: true, atLeast: 1,
		},
		{
			work: "The same, per CPU-second",
			ours: hono.perCPUSecond,
			peer: "workerd", theirs: theirHono.perCPUSecond, moreIsBetter: true,
		},
		{
			work: "Streaming 10 MiB, responses a second",
			ours: stream.perSecond,
			peer: "workerd", theirs: theirStream.perSecond, moreIsBetter: true, atLeast: 1.2,
		},
		{
			work: "The same, per CPU-second",
			ours: stream.perCPUSecond,
			peer: "workerd", theirs: theirStream.perCPUSecond, moreIsBetter: true,
		},
		{
			work: "Deploy to first reply", unit: "ms",
			ours: first[0],
			peer: "workerd's start", theirs: first[1], atLeast: 3,
		},
	}
}
