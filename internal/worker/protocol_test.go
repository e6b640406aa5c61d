package worker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

var taskRequest = Request{Task: &Task{Probe: "vadd", UUID: "a"}}

const soundReply = `{"Results":[{"status":"pass","verified_bytes":4,"paths":[{"path":"h2d","bytes_per_second":1}]}]}`

var unsoundReplies = []string{
	``, `null`, `{}`, `[]`, `{"Results":[{}]}`,
	`{"Results":[{"status":"pass"}]}`,
	`{"Results":[{"status":"pass","verified_bytes":4,"mismatches":1}]}`,
	`{"Results":[{"status":"pass","reason":"mismatch","verified_bytes":4}]}`,
	`{"Results":[{"status":"fail","reason":"mismatch","mismatches":1}]}`,
	`{"Results":[{"status":"pass","verified_bytes":4,"paths":[{"path":"pid 7","bytes_per_second":1}]}]}`,
	`{"Results":[{"status":"pass","verified_bytes":4,"paths":[{"path":"h2d"}]}]}`,
	`{"Problem":{"reason":""}}`, `{"Problem":{"reason":"pid 7"}}`,
}

func TestRepliesAreCheckedBeforeTheyAreBelieved(t *testing.T) {
	_, err := parseReply([]byte(soundReply), taskRequest)
	require.NoError(t, err)
	for _, line := range unsoundReplies {
		_, err := parseReply([]byte(line), taskRequest)
		require.Error(t, err, line)
	}
}

func FuzzParseReply(f *testing.F) {
	for _, line := range append(unsoundReplies, soundReply) {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		reply, err := parseReply(line, taskRequest)
		if err != nil {
			return
		}
		if reply.Problem != nil {
			require.NotContains(t, []verdict.Status{"", verdict.Pass}, reply.Problem.Reason.Status())
			return
		}
		result := reply.Results[0]
		require.False(t, result.Status.Succeeded() && result.Mismatches > 0)
		require.NotPanics(t, func() { result.Details() })
	})
}
