package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// idlePoll is how often a worker that waits for its turn looks for a job that has arrived.
const idlePoll = 100 * time.Millisecond

// Main serves a parent's requests until it has no more. The process must then
// exit, which is the fastest way to release a context.
func Main() {
	// CPU affinity, which places host buffers, belongs to the thread.
	runtime.LockOSThread()
	// The driver may run helpers, which must not keep the pipes open.
	syscall.CloseOnExec(requestFD)
	syscall.CloseOnExec(replyFD)

	// A library that prints after the parent has gone must not end the process in mid-call.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A worker that is stuck in a call ends itself, in case its parent has died.
	context.AfterFunc(ctx, func() { time.AfterFunc(Grace, func() { os.Exit(1) }) })

	requests := make(chan Request)
	go func() {
		defer close(requests)
		defer stop()
		for decoder := json.NewDecoder(os.NewFile(requestFD, "requests")); ; {
			var request Request
			if decoder.Decode(&request) != nil {
				return
			}
			requests <- request
		}
	}()

	replies := json.NewEncoder(os.NewFile(replyFD, "replies"))
	var s session
	for {
		select {
		case request, open := <-requests:
			if !open {
				return
			}
			if err := replies.Encode(s.answer(ctx, request)); err != nil {
				fmt.Fprintln(os.Stderr, "cannot reply:", err)
				return
			}
		case <-time.After(idlePoll):
			s.yieldToTenant()
		}
	}
}

func (s *session) answer(ctx context.Context, request Request) (reply Reply) {
	var err error
	switch {
	case request.Survey != nil:
		reply, err = survey(*request.Survey)
	case request.Visible != nil:
		reply, err = visible(*request.Visible)
	case request.Plan != nil:
		s.prepare(ctx, *request.Plan)
	case request.Task != nil:
		reply, err = s.run(ctx, *request.Task)
	}
	reply.Problem, reply.Contexts, reply.Yield = verdict.ProblemOf(err), s.contexts(), s.yield
	return reply
}

func survey(backend Backend) (Reply, error) {
	libraries, err := backend.libraries()
	if err != nil {
		return Reply{}, err
	}
	monitor, err := libraries.monitor()
	if err != nil {
		return Reply{}, err
	}
	found, err := monitor.Survey()
	return Reply{Survey: &found}, err
}

func visible(backend Backend) (Reply, error) {
	libraries, err := backend.libraries()
	if err != nil {
		return Reply{}, err
	}
	driver, err := libraries.driver()
	if device.Is(err, device.NoDevice) {
		return Reply{}, nil
	} else if err != nil {
		return Reply{}, err
	}
	uuids, err := driver.Visible()
	return Reply{Visible: uuids}, err
}
