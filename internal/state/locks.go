package state

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// The lock files. The kernel releases a dead process's locks.
const (
	stateLock  = "state.lock"
	checksLock = "checks.lock"
	linksLock  = "links.lock"
)

const lockRetry = 2 * time.Millisecond

type lockMode func(*flock.Flock, context.Context, time.Duration) (bool, error)

var exclusive, shared lockMode = (*flock.Flock).TryLockContext, (*flock.Flock).TryRLockContext

func lockFile(dir, name string) *flock.Flock {
	return flock.New(filepath.Join(dir, name), flock.SetPermissions(0o644), flock.SetFlag(os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW))
}

// lock waits for a lock until ctx ends. unlock can be called in any case.
func lock(ctx context.Context, dir, name string, mode lockMode) (unlock func(), err error) {
	file := lockFile(dir, name)
	unlock = func() { _ = file.Close() }
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return unlock, err
	}
	if _, err := mode(file, ctx, lockRetry); err != nil {
		return unlock, fmt.Errorf("locking %s: %w", name, err)
	}
	return unlock, nil
}

// Turns is the folder through which the processes of one node keep out of each
// other's way, or "". It is a courtesy: where it fails, surveys still protect jobs.
type Turns string

func (t Turns) take(ctx context.Context, name string, mode lockMode) (release func()) {
	if t == "" {
		return func() {}
	}
	release, _ = lock(ctx, string(t), name, mode)
	return release
}

// AnnounceCheck makes periodic rounds give way until its result is called.
func (t Turns) AnnounceCheck(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return t.take(ctx, checksLock, shared)
}

// CheckRuns reports whether a check has announced itself.
func (t Turns) CheckRuns() bool {
	if t == "" {
		return false
	}
	file := lockFile(string(t), checksLock)
	defer file.Close()
	locked, err := file.TryLock()
	return err == nil && !locked
}

// LockLinks waits, until ctx ends, for other processes' timed transfers.
func (t Turns) LockLinks(ctx context.Context) (unlock func()) {
	return t.take(ctx, linksLock, exclusive)
}
