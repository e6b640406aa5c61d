package state

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// heartbeat is how often a state that has not changed is written, to show that it is watched.
	heartbeat = time.Minute
	// lockWait bounds the wait for a writer that has been stopped while it holds the lock.
	lockWait = 10 * time.Second
)

// Folder returns where real runs or drills keep their state under a --state-dir.
func Folder(stateDir string, drill bool) string {
	if drill && stateDir != "" {
		return filepath.Join(stateDir, "drill")
	}
	return stateDir
}

// View is the state as this process knows it, with the trouble that its folder is in.
type View struct {
	*State
	Err *Error
}

// Store is a process's handle on a state folder that others share. It is safe for concurrent use.
type Store struct {
	dir string

	mutex   sync.Mutex
	stored  file
	pending changes
	err     *Error
	// view is read without the mutex, so a slow disk never holds up a scrape.
	view atomic.Pointer[View]
}

// Open reads a folder. With no folder, the state lives in memory.
func Open(dir string) *Store {
	s := &Store{dir: dir, stored: file{State: newState()}, pending: newChanges()}
	s.Refresh()
	return s
}

// View returns the current state.
func (s *Store) View() View { return *s.view.Load() }

// change runs work under the mutex, and publishes the outcome.
func (s *Store) change(work func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	work()
	s.view.Store(&View{s.pending.onto(s.stored.State), s.err})
}

// Refresh takes in what other processes have stored.
func (s *Store) Refresh() { s.change(func() { s.reload() }) }

func (s *Store) reload() bool {
	if s.dir == "" {
		return true
	}
	stored, err := read(s.dir, s.stored)
	if err != nil {
		s.err = err
		return false
	}
	if s.stored = stored; s.err.Blind() {
		s.err = nil
	}
	return true
}

// Observe notes the cards that a survey found, and returns the survey with its lost GPUs named.
func (s *Store) Observe(survey node.Survey) (named node.Survey) {
	s.change(func() {
		named = s.pending.observe(s.View().State, survey, false)
		s.touchIfChanged()
		if s.View().Driver != nil {
			s.setDriver(nil)
		}
	})
	return named
}

// Census is Observe for the process that watches the whole node: cards that
// are missing are gone, and a survey that failed is remembered.
func (s *Store) Census(survey node.Survey, problem *verdict.Problem) (named node.Survey) {
	s.change(func() {
		current := s.View().State
		if problem == nil {
			named = s.pending.observe(current, survey, true)
		}
		s.touchIfChanged()
		if !reflect.DeepEqual(problem, current.Driver) || time.Since(current.Updated).Abs() >= heartbeat {
			s.setDriver(problem)
		}
	})
	return named
}

func (s *Store) setDriver(problem *verdict.Problem) {
	s.pending.Driver, s.pending.driverSet, s.pending.Updated = problem, true, time.Now().UTC()
}

func (s *Store) touchIfChanged() {
	if len(s.pending.Cards) > 0 || len(s.pending.retired) > 0 {
		s.pending.Updated = time.Now().UTC()
	}
}

// Record notes a result, unless it is a skip, and completes its evidence.
// Evidence is stored at once; passes wait for Flush.
func (s *Store) Record(result *verdict.Result) {
	if result.Status == verdict.Skipped {
		return
	}
	s.change(func() {
		current := s.View().State
		if result.Evidence != nil {
			result.Evidence.LastPass = current.Records[result.Subject].LastSuccess
		}
		s.pending.record(current, *result)
		s.pending.Updated = time.Now().UTC()
	})
	// A folder that has failed is not waited for again until the round ends.
	if result.Evidence != nil && s.View().Err == nil {
		s.Flush()
	}
}

// Flush stores what this process has learned. If that fails it is kept for the next try, and View has the error.
func (s *Store) Flush() {
	s.change(func() {
		if !s.pending.empty() {
			_ = s.commit(func(*State) error { return nil })
		}
	})
}

// commit rewrites the stored state under the folder's lock, with the pending changes and then an edit.
func (s *Store) commit(edit func(*State) error) (editErr error) {
	if s.dir == "" {
		s.stored.State, s.pending = s.pending.onto(s.stored.State), newChanges()
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	unlock, err := lock(ctx, s.dir, stateLock, exclusive)
	defer unlock()
	if !s.reload() {
		return nil
	}
	if err == nil {
		next := s.pending.onto(s.stored.State)
		if err := edit(next); err != nil {
			return err
		}
		var text []byte
		if text, err = write(s.dir, next); text != nil {
			s.stored, s.pending = file{next, text}, newChanges()
		}
	}
	if s.err = nil; err != nil {
		s.err = &Error{Unwritable, filepath.Join(s.dir, fileName), err}
	}
	return nil
}

// Clear acknowledges the faults of the cards selected, and retires those that are gone. It says what it did to each.
func (s *Store) Clear(selectors []node.Selector) (done []string, err error) {
	edit := func(next *State) error {
		uuids, err := node.Select(selectors, next.Identities())
		for _, uuid := range uuids {
			action := "had no latch; its bad verdicts, if any, are dropped"
			if _, latched := next.Latches[uuid]; !next.Cards[uuid].Present {
				action = "is retired"
			} else if latched {
				action = "is cleared"
			}
			done = append(done, fmt.Sprintf("GPU %d (%s) %s", next.Cards[uuid].Index, uuid, action))
			next.acknowledge(uuid)
		}
		return err
	}
	s.change(func() { err = s.commit(edit) })
	if trouble := s.View().Err; err == nil && trouble != nil {
		err = trouble
	}
	if err != nil {
		return nil, err
	}
	return done, nil
}
