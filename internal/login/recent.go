package login

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/secret"
)

const (
	recentFor = time.Minute
	maxRecent = 8192
)

type digest [sha256.Size]byte

// recent remembers credentials that were right, so that a client that sends them
// with each request pays for one check a minute. What it returns may since have
// been revoked. When it is full it forgets at random.
type recent struct {
	key     []byte // never leaves the process
	mu      sync.RWMutex
	entries map[digest]remembered
}

type remembered struct {
	identity Identity
	at       time.Time
}

func newRecent() *recent {
	return &recent{key: randomBytes(sha256.Size), entries: map[digest]remembered{}}
}

// digest covers the address, since an Authenticator's answer may depend on it.
func (r *recent) digest(address netip.Addr, user string, proof secret.Secret) digest {
	mac := hmac.New(sha256.New, r.key)
	fmt.Fprintf(mac, "%s %q %s", address, user, proof.Reveal())
	return digest(mac.Sum(nil))
}

func (r *recent) get(key digest) (Identity, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	entry, ok := r.entries[key]
	return entry.identity, ok && time.Since(entry.at) < recentFor
}

func (r *recent) put(key digest, identity Identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.entries {
		if len(r.entries) < maxRecent {
			break
		}
		delete(r.entries, other)
	}
	r.entries[key] = remembered{identity, time.Now()}
}
