package agentproto

// OpWatcher, of FeatureWatcher, sends a new inotify instance with the Reply.
// The connection then stays open and silent, so its end is that of the sandbox.
const OpWatcher Op = "watcher"

// FailedNoWatcher means that the sandbox has used up its inotify instances.
const FailedNoWatcher Failure = "no-watcher"
