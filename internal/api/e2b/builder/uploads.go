package builder

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"golang.org/x/sys/unix"
)

const (
	// MaxUploadBytes bounds the archive of one COPY.
	MaxUploadBytes = 2 << 30
	// UploadLife is how long a link works, and how long an archive is kept after it was last asked for.
	UploadLife = time.Hour
	// maxTenantUploads bounds the files that the server holds open for one tenant.
	maxTenantUploads = 500
)

// ErrBadLink means that an upload's link was not signed by this server, or has expired.
var ErrBadLink = errors.New("the link is not valid, or has expired; ask for another")

// Uploads holds the archives that builds copy from, each tenant's apart. They are files with no name, so a server
// that dies leaves none, and an SDK that is told of one missing sends it again. It is safe for concurrent use.
type Uploads struct {
	service *api.Service
	secret  []byte

	allocating sync.Mutex

	mu       sync.Mutex
	archives map[string]map[string]*archive // by tenant and hash
}

type archive struct {
	file    *os.File
	usedAt  time.Time
	release func() // gives back its room
}

// NewUploads returns a store with no archives.
func NewUploads(service *api.Service) *Uploads {
	return &Uploads{service: service, secret: []byte(rand.Text()), archives: map[string]map[string]*archive{}}
}

func (u *Uploads) signature(tenant, keyHash, hash, expires string) string {
	mac := hmac.New(sha256.New, u.secret)
	fmt.Fprintf(mac, "%q %q %q %q", tenant, keyHash, hash, expires)
	return hex.EncodeToString(mac.Sum(nil))
}

// Link returns the query that lets an archive be sent with no key, and says whether the tenant has sent it already.
// It works for as long as the key that asked for it does.
func (u *Uploads) Link(tenant, keyHash, hash string) (query url.Values, isPresent bool, err error) {
	expires := strconv.FormatInt(time.Now().Add(UploadLife).Unix(), 10)
	signature := u.signature(tenant, keyHash, hash, expires)
	query = url.Values{"tenant": {tenant}, "expires": {expires}, "signature": {signature}}
	return query, u.use(tenant, hash) != nil, checkHash(hash)
}

// Verify returns the tenant that a link was made for.
func (u *Uploads) Verify(hash string, query url.Values, keyHashesOf func(tenant string) []string) (string, error) {
	tenant := query.Get("tenant")
	isSigner := func(keyHash string) bool {
		wanted := u.signature(tenant, keyHash, hash, query.Get("expires"))
		return hmac.Equal([]byte(wanted), []byte(query.Get("signature")))
	}
	expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64) // one that is no number has no signature
	if !slices.ContainsFunc(keyHashesOf(tenant), isSigner) || time.Now().Unix() > expires {
		return "", ErrBadLink
	}
	return tenant, nil
}

// Receive stores an archive of that size, which counts towards the tenant's disk.
func (u *Uploads) Receive(ctx context.Context, who api.Principal, hash string, body io.Reader, size int64) error {
	received, err := u.allocate(ctx, who, size)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(received.file, body, size); err != nil {
		received.discard()
		return invalid("the archive was not stored whole; send it again")
	}
	u.keep(who.TenantName(), hash, received)
	return nil
}

// allocate takes all the room at once, so that uploads which start together cannot each count on the same.
func (u *Uploads) allocate(ctx context.Context, who api.Principal, size int64) (*archive, error) {
	u.allocating.Lock()
	defer u.allocating.Unlock()
	release, err := u.service.ReserveDisk(ctx, who, size)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(stored.Dir(u.service.Root()), unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil {
		release()
		return nil, err
	}
	empty := &archive{file: file, usedAt: time.Now(), release: release}
	err = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, max(1, size))
	if err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
		empty.discard()
		return nil, os.NewSyscallError("fallocate", err)
	}
	return empty, nil
}

func (a *archive) discard() {
	a.file.Close()
	a.release()
}

// keep makes room by dropping the archive that was used longest ago.
func (u *Uploads) keep(tenant, hash string, received *archive) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.archives[tenant] == nil {
		u.archives[tenant] = map[string]*archive{}
	}
	own := u.archives[tenant]
	dropped := hash
	if own[hash] == nil && len(own) >= maxTenantUploads {
		for other, candidate := range own {
			if own[dropped] == nil || candidate.usedAt.Before(own[dropped].usedAt) {
				dropped = other
			}
		}
	}
	if own[dropped] != nil {
		own[dropped].discard()
		delete(own, dropped)
	}
	own[hash] = received
}

// use returns nil if there is no such archive.
func (u *Uploads) use(tenant, hash string) *archive {
	u.mu.Lock()
	defer u.mu.Unlock()
	found := u.archives[tenant][hash]
	if found != nil {
		found.usedAt = time.Now()
	}
	return found
}

// open returns a file of the caller's own, which outlasts the archive's being replaced.
func (u *Uploads) open(tenant, hash string) (*os.File, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	found := u.archives[tenant][hash]
	if found == nil {
		return nil, invalid("the files to copy were not uploaded, or the server has restarted since; build again")
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", found.file.Fd()))
}

func (u *Uploads) removeOld() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, own := range u.archives {
		for hash, candidate := range own {
			if time.Since(candidate.usedAt) > UploadLife {
				candidate.discard()
				delete(own, hash)
			}
		}
	}
}
