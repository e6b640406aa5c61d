package probes_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// strikeOnce damages the transfer with the given number, and returns the count of transfers so far.
func strikeOnce(b *bench, target int, damage func(inject.Transfer) inject.Damage) (transfers *int) {
	var mutex sync.Mutex
	transfers = new(int)
	b.fault = inject.Fault{Damage: func(t inject.Transfer) inject.Damage {
		mutex.Lock()
		defer mutex.Unlock()
		if *transfers++; *transfers != target {
			return inject.Damage{}
		}
		return damage(t)
	}}
	return transfers
}

func TestAFaultInAnyOneTransferIsReportedExactly(t *testing.T) {
	eachForm(t, func(t *testing.T, b *bench, f form) {
		transfers := strikeOnce(b, 0, nil)
		b.run(f, 1)
		rapid.Check(t, func(t *rapid.T) {
			// Scattered, since rapid favours small numbers and late transfers matter as much.
			target := int(rapid.Uint32().Draw(t, "transfer")*2654435761%uint32(*transfers)) + 1
			kind := rapid.SampledFrom([]inject.Kind{inject.Bitflip, inject.Truncate, inject.Drop, inject.Misplace}).Draw(t, "kind")
			offset, length := rapid.IntRange(0, 1<<30).Draw(t, "offset"), rapid.IntRange(0, 1<<30).Draw(t, "length")
			fromEnd, mask := rapid.Bool().Draw(t, "fromEnd"), rapid.ByteMin(1).Draw(t, "mask")

			var struck inject.Damage
			var size int
			strikeOnce(b, target, func(transfer inject.Transfer) inject.Damage {
				size, struck = transfer.Bytes, inject.Damage{Kind: kind, Offset: offset % transfer.Bytes, Mask: mask}
				if transfer.InPlace {
					struck.Kind = inject.Bitflip // a copy onto itself that is lost does no harm
				}
				if fromEnd {
					struck.Offset = size - 1 - struck.Offset
				}
				if struck.Kind == inject.Drop {
					struck.Offset = 0
				}
				if struck.Length = size - struck.Offset; struck.Kind == inject.Bitflip {
					struck.Length = 1 + length%struck.Length
				}
				return struck
			})
			results := b.run(f, rapid.Uint64().Draw(t, "seed"))

			faults := faultsOf(results)
			require.Len(t, faults, 1, "%+v in a transfer of %d bytes", struck, size)
			fault := faults[0]
			failed := results[slices.IndexFunc(results, func(r verdict.Result) bool { return r.Faults != nil })]
			require.Equal(t, verdict.Mismatch, failed.Reason)
			require.Equal(t, fault.Mismatches, failed.Mismatches)
			require.False(t, slices.ContainsFunc(failed.Paths, func(r verdict.Rate) bool { return r.Path == fault.Path }), "a failed path has a bandwidth")
			if struck.Kind == inject.Misplace {
				return
			}
			firstWord, lastWord := struck.Offset/4, (struck.Offset+struck.Length-1)/4
			require.EqualValues(t, lastWord-firstWord+1, fault.Mismatches)
			require.Len(t, fault.First, min(4, lastWord-firstWord+1))
			for i, word := range fault.First {
				if size < fault.Bytes {
					continue // one of many single words, whose place the injector does not know
				}
				require.Equal(t, (firstWord+i)*4, word.Offset)
			}
			if struck.Kind == inject.Bitflip {
				var flipped verdict.Hex
				for at := struck.Offset; at < struck.Offset+min(struck.Length, 4); at++ {
					flipped |= verdict.Hex(mask) << (at % 4 * 8)
				}
				require.Equal(t, flipped, fault.FlippedBits)
				require.Equal(t, verdict.Hex(mask), (fault.First[0].Expected^fault.First[0].Actual)>>(struck.Offset%4*8)&0xff)
			}
		})
	})
}
