package tenants

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"golang.org/x/sys/unix"
)

// givenKeyID names the key that the server was started with, which is stored nowhere.
const givenKeyID = "given"

// Live is a server's view of the roll. It is safe for concurrent use.
type Live struct {
	path      string
	givenHash string
	log       *slog.Logger

	mu     sync.Mutex
	stamp  fileStamp
	quotas map[string]api.Quota // nil until the first read
	keys   map[string]Key       // by hash
}

// fileStamp changes whenever the file is replaced.
type fileStamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

// Open reads the roll, from rollFile or else from the service's folder. A given key belongs to Default.
// If the folder's roll is used and there is no key at all, Open makes one.
// keyFile names the operator's copy of that key, for as long as it is there.
func Open(dir, rollFile, givenKey string, log *slog.Logger) (live *Live, keyFile string, err error) {
	live = &Live{path: cmp.Or(rollFile, PathIn(dir)), log: log}
	if givenKey != "" {
		live.givenHash = hashOf(givenKey)
	} else if rollFile == "" {
		keyFile, err = ensureFirstKey(dir)
	}
	if err != nil {
		return nil, "", err
	}
	return live, keyFile, live.refresh()
}

func ensureFirstKey(dir string) (keyFile string, err error) {
	keyFile = filepath.Join(dir, "api.key")
	err = Change(PathIn(dir), func(roll *Roll) error {
		if len(roll.Keys) > 0 {
			return nil
		}
		_, secret, err := roll.AddKey(Default)
		if err != nil {
			return err
		}
		return atomicfile.Write(keyFile, []byte(secret+"\n"), 0o600)
	})
	if _, err := os.Stat(keyFile); err != nil {
		keyFile = ""
	}
	return keyFile, err
}

// Authenticate finds the key with that secret. If the roll cannot be read, no key is good.
func (l *Live) Authenticate(secret string) (key Key, found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refresh(); err != nil {
		return Key{}, false, err
	}
	// Only hashes are compared, so the time that this takes says nothing of a secret.
	hash := hashOf(secret)
	if hash == l.givenHash {
		return Key{ID: givenKeyID, Tenant: Default, Hash: hash}, true, nil
	}
	key, found = l.keys[hash]
	return key, found, nil
}

// Quotas returns each tenant's, as they were last read.
func (l *Live) Quotas() map[string]api.Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.quotas
}

// refresh needs the lock.
func (l *Live) refresh() error {
	var stat unix.Stat_t
	if err := unix.Stat(l.path, &stat); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stamp := fileStamp{inode: stat.Ino, size: stat.Size, changed: stat.Ctim}
	if l.quotas != nil && stamp == l.stamp {
		return nil
	}
	roll, err := Read(l.path)
	if err != nil {
		return err
	}
	keys := map[string]Key{}
	for _, key := range roll.Keys {
		keys[key.Hash] = key
	}
	if l.quotas != nil {
		l.auditChanges(keys, roll.Quotas)
	}
	l.stamp = stamp
	l.quotas = maps.Clone(roll.Quotas)
	l.keys = keys
	return nil
}

func (l *Live) auditChanges(keys map[string]Key, quotas map[string]api.Quota) {
	auditMissing := func(action string, of, from map[string]Key) {
		for hash, key := range of {
			if _, isThere := from[hash]; !isThere {
				l.log.Info("audit", "action", action, "tenant", key.Tenant, "target", key.ID)
			}
		}
	}
	auditMissing("key.add", keys, l.keys)
	auditMissing("key.revoke", l.keys, keys)
	for tenant, quota := range quotas {
		if quota != l.quotas[tenant] {
			l.log.Info("audit", "action", "quota.set", "tenant", tenant, "sandboxes", quota.Sandboxes,
				"memory", quota.Memory, "disk", quota.Disk, "rate", quota.Rate)
		}
	}
}
