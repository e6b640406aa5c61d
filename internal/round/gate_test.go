package round

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testGate() *gate {
	return newGate(Config{Timeout: 30 * time.Second, LockLinks: func(context.Context) func() { return func() {} }})
}

func TestTimedProbesRunAloneAndOthersTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := testGate(), time.Now()
		var running atomic.Int32
		var gpus sync.WaitGroup
		for range 8 {
			gpus.Go(func() {
				for _, timed := range []bool{false, true, false} {
					leave, err := g.enter(t.Context(), timed)
					assert.NoError(t, err)
					running.Add(1)
					time.Sleep(time.Millisecond)
					assert.True(t, !timed || running.Load() == 1)
					time.Sleep(time.Millisecond)
					running.Add(-1)
					leave()
				}
			})
		}
		gpus.Wait()
		require.Equal(t, (1+8+1)*2*time.Millisecond, time.Since(start), "on the test's virtual clock")
	})
}

func TestAProbeThatHangsLosesItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := testGate(), time.Now()
		leaveLate, err := g.enter(t.Context(), true)
		require.NoError(t, err)
		leave, err := g.enter(t.Context(), true)
		require.NoError(t, err)
		require.Equal(t, 3*time.Second, time.Since(start))
		leaveLate()
		leave()
	})
}
