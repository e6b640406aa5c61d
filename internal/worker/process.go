package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// keptOutputBytes of what a worker prints are kept. The cause of a crash comes first.
	keptOutputBytes = 4 << 10
	// killWait is how long a killed worker may take to go before it counts as stuck in the driver.
	killWait = 400 * time.Millisecond
)

// Process is a running worker.
type Process struct {
	command           *exec.Cmd
	requests, replies *os.File
	lines             *bufio.Scanner
	output            head
	gone              chan struct{}
}

// Start runs a worker. The end of ctx asks it to stop, whatever its caller is busy with.
func Start(ctx context.Context, executable string, log *slog.Logger) (*Process, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()

	p := &Process{requests: requests, replies: replies, lines: bufio.NewScanner(replies), gone: make(chan struct{})}
	p.lines.Buffer(nil, MaxReplyBytes)
	p.command = &exec.Cmd{
		Path: executable, Args: []string{os.Args[0], Argument},
		Stdout: &p.output, Stderr: &p.output, ExtraFiles: []*os.File{theirRequests, theirReplies},
		// In a group of its own, a worker hears of Ctrl-C from its parent, in good order.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
		WaitDelay:   killWait / 4,
	}
	if err := p.command.Start(); err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	forget := context.AfterFunc(ctx, func() { _ = requests.Close() })
	go func() {
		defer forget()
		err := p.command.Wait()
		if output := p.output.String(); output != "" || err != nil {
			log.Debug("Worker ended", "pid", p.command.Process.Pid, "err", err, "output", output)
		}
		close(p.gone)
	}()
	return p, nil
}

// Call sends a request and waits for its reply. After a problem, the worker is only good for Stop.
func (p *Process) Call(ctx context.Context, timeout time.Duration, request Request) (Reply, *verdict.Problem) {
	setDeadline := func(deadline time.Time) {
		_ = p.requests.SetWriteDeadline(deadline)
		_ = p.replies.SetReadDeadline(deadline)
	}
	setDeadline(time.Now().Add(timeout))
	defer context.AfterFunc(ctx, func() { setDeadline(time.Now()) })()

	// A worker that cannot be written to has gone, which the read below reports.
	_ = json.NewEncoder(p.requests).Encode(request)
	answered := p.lines.Scan() && p.lines.Err() == nil
	if answered {
		reply, err := parseReply(p.lines.Bytes(), request)
		if err != nil {
			return Reply{}, verdict.Problemf(verdict.WorkerGarbled, "the worker's reply is not valid: %v", err)
		}
		return reply, nil
	}
	switch err := p.lines.Err(); {
	case ctx.Err() != nil:
		return Reply{}, verdict.Problemf(verdict.Stopped, "the round was stopped")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Reply{}, verdict.Problemf(verdict.Deadline, "no answer within %v", timeout)
	case errors.Is(err, bufio.ErrTooLong):
		return Reply{}, verdict.Problemf(verdict.WorkerGarbled, "the worker's reply is over the limit of %d bytes", MaxReplyBytes)
	}
	return Reply{}, verdict.Problemf(verdict.WorkerCrashed, "the worker died (%s)", p.causeOfDeath())
}

func (p *Process) causeOfDeath() string {
	cause := "no exit status yet"
	if p.goneWithin(context.Background(), Grace) {
		cause = p.command.ProcessState.String()
	}
	if line, _, _ := strings.Cut(strings.TrimSpace(p.output.String()), "\n"); line != "" {
		cause += fmt.Sprintf(", saying %.200q", line)
	}
	return cause
}

// Stop asks the worker to end, and kills it if it has not within the grace
// period. An idle worker, which is only releasing its contexts, gets extra time
// for as long as ctx lasts. Stop returns even if the worker cannot be killed.
func (p *Process) Stop(ctx context.Context, extra time.Duration) {
	_ = p.requests.Close()
	defer p.replies.Close()
	if p.goneWithin(ctx, extra) || p.goneWithin(context.Background(), Grace) {
		return
	}
	_ = p.command.Process.Kill()
	p.goneWithin(context.Background(), killWait)
}

// Gone reports whether the worker has ended, and so released its GPUs.
func (p *Process) Gone() bool {
	select {
	case <-p.gone:
		return true
	default:
		return false
	}
}

func (p *Process) goneWithin(ctx context.Context, limit time.Duration) bool {
	select {
	case <-p.gone:
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return p.Gone()
}

// head keeps the start of what is written to it.
type head struct {
	mutex sync.Mutex
	kept  []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.kept = append(h.kept, data[:min(len(data), keptOutputBytes-len(h.kept))]...)
	return len(data), nil
}

func (h *head) String() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return string(h.kept)
}
