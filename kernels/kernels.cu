// The probes' kernels. `go generate ./kernels` compiles this file.
//
// Each kernel takes one struct of 64-bit fields, which internal/cuda lays out
// as an array. No kernel may use a stack: contexts run with a stack limit of 0.
#include "image.cuh"

#define KERNEL extern "C" __attribute__((global)) __attribute__((launch_bounds(256, 4))) void

// Loads in flight per thread; one is too few to fill HBM or PCIe.
constexpr u32 Depth = 4;
// Must equal kernels.Samples and kernels.TallySlots.
constexpr u32 Samples = 4, TallySlots = 256;

DEVICE u32 lane() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u32 block() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE u32 blocks() { return __nvvm_read_ptx_sreg_nctaid_x(); }
DEVICE u32 width() { return __nvvm_read_ptx_sreg_ntid_x(); }
DEVICE u32 thread() { return block() * width() + lane(); }

// tiles gives each block runs of Depth * width() neighbouring vectors, and
// calls work with this thread's first vector in each.
template <class Work> DEVICE void tiles(u32 vectors, Work work) {
  for (u32 v = block() * width() * Depth + lane(); v < vectors; v += blocks() * width() * Depth) work(v);
}

template <bool Aligned> DEVICE Vector load(const u8 *base, u32 v) {
  if (Aligned) return ((const Vector *)base)[v];
  Vector value = 0;
#pragma unroll
  for (u32 i = 0; i < 16; i++) value[i / 4] |= u32(base[v * 16ull + i]) << i % 4 * 8;
  return value;
}

template <bool Aligned> DEVICE void store(u8 *base, u32 v, Vector value) {
  if (Aligned) {
    ((Vector *)base)[v] = value;
    return;
  }
#pragma unroll
  for (u32 i = 0; i < 16; i++) base[v * 16ull + i] = u8(value[i / 4] >> i % 4 * 8);
}

struct Region {
  u8 *base;
  u64 vectors;
  Image image;
};

DEVICE bool aligned(const void *address) { return u64(address) % 16 == 0; }

template <bool Aligned, bool BitsOnly> DEVICE void fillAs(const Region &r) {
  tiles(r.vectors, [&](u32 first) INLINE {
#pragma unroll BitsOnly ? Depth : 1
    for (u32 k = 0; k < Depth; k++)
      if (u32 v = first + k * width(); v < r.vectors) store<Aligned>(r.base, v, expected<BitsOnly>(r.image, v));
  });
}

KERNEL fill(Region r) {
  if (!aligned(r.base)) fillAs<false, false>(r);
  else if (r.image.kind == Bits) fillAs<true, true>(r);
  else fillAs<true, false>(r);
}

// Tally is kernels.Report. Samples are stored as ~(word index << 32 | actual
// word), largest first, so that zero means empty and the lowest offsets win.
struct Tally {
  u64 token, checked, mismatches, bits, samples[Samples];
};

// Blocks add up here; the last to finish reports and leaves its slot zeroed.
__attribute__((device)) Tally tallies[TallySlots];
__attribute__((device)) u32 finished[TallySlots];

struct Check {
  Region region;
  Tally *report;
  u64 slot, token;
};

struct Checker {
  const Check &check;
  u32 checked = 0, mismatches = 0, bits = 0;

  DEVICE void compare(u32 index, u32 actual, u32 wanted) {
    if (actual == wanted) return;
    mismatches++;
    bits |= actual ^ wanted;
    u64 *samples = tallies[check.slot].samples, key = ~(u64(index) << 32 | actual);
    if (key <= *(volatile u64 *)&samples[Samples - 1]) return;
#pragma nounroll
    for (u32 i = 0; i < Samples; i++)
      if (u64 held = __nvvm_atom_max_gen_ull(&samples[i], key); held < key) key = held;
  }

  DEVICE void compare(u32 v, Vector actual, Vector wanted) {
    checked += 4;
    Vector differs = actual ^ wanted;
    if (__builtin_expect((differs[0] | differs[1] | differs[2] | differs[3]) == 0, 1)) return;
#pragma unroll
    for (u32 i = 0; i < 4; i++) compare(v * 4 + i, actual[i], wanted[i]);
  }

  DEVICE void report() {
    Tally &tally = tallies[check.slot];
    static __attribute__((shared)) u32 blockChecked;
    if (lane() == 0) blockChecked = 0;
    __syncthreads();
    __atomic_fetch_add(&blockChecked, checked, __ATOMIC_RELAXED);
    if (mismatches) {
      __atomic_fetch_add(&tally.mismatches, mismatches, __ATOMIC_RELAXED);
      __atomic_fetch_or(&tally.bits, bits, __ATOMIC_RELAXED);
      __nvvm_membar_gl();
    }
    __syncthreads();
    if (lane() != 0) return;
    __atomic_fetch_add(&tally.checked, blockChecked, __ATOMIC_RELAXED);
    __nvvm_membar_gl();
    if (__atomic_add_fetch(&finished[check.slot], 1, __ATOMIC_RELAXED) != blocks()) return;
    __nvvm_membar_gl();
    finished[check.slot] = 0;
    volatile u64 *from = &tally.token;
    u64 *to = &check.report->token, fields[sizeof(Tally) / 8] = {check.token};
#pragma unroll
    for (u32 i = 1; i < sizeof(Tally) / 8; i++) fields[i] = from[i];
#pragma unroll
    for (u32 i = 0; i < sizeof(Tally) / 8; i++) to[i] = fields[i], from[i] = 0;
  }
};

template <bool Aligned, bool BitsOnly> DEVICE void verifyAs(Checker &checker) {
  const Region &r = checker.check.region;
  constexpr u32 depth = BitsOnly ? Depth : 1;
  tiles(r.vectors, [&](u32 tile) INLINE {
#pragma nounroll
    for (u32 first = tile; first < tile + Depth * width(); first += depth * width()) {
      Vector actual[depth];
#pragma unroll
      for (u32 k = 0; k < depth; k++)
        if (u32 v = first + k * width(); v < r.vectors) actual[k] = load<Aligned>(r.base, v);
#pragma unroll
      for (u32 k = 0; k < depth; k++)
        if (u32 v = first + k * width(); v < r.vectors) checker.compare(v, actual[k], expected<BitsOnly>(r.image, v));
    }
  });
}

KERNEL verify(Check check) {
  Checker checker{check};
  if (!aligned(check.region.base)) verifyAs<false, false>(checker);
  else if (check.region.image.kind == Bits) verifyAs<true, true>(checker);
  else verifyAs<true, false>(checker);
  checker.report();
}

struct Chase {
  Check check;
  u64 steps;
};

// Each address depends on the word read before it, so reads cannot overlap.
// Run by one thread, on a Bits image of a power-of-two size.
KERNEL chase(Chase c) {
  Checker checker{c.check};
  const Region &r = c.check.region;
  for (u32 v = 0; checker.checked < c.steps; checker.checked++) {
    u32 wanted = expected<true>(r.image, v)[0], actual = *(volatile u32 *)(r.base + v * 16ull);
    checker.compare(v * 4, actual, wanted);
    v = (actual + checker.checked) & u32(r.vectors - 1);
  }
  checker.report();
}

struct Move {
  u8 *dst;
  const u8 *src;
  u64 bytes;
};

KERNEL move(Move m) {
  u32 vectors = aligned(m.dst) && aligned(m.src) ? m.bytes / 16 : 0;
  tiles(vectors, [&](u32 first) INLINE {
    Vector held[Depth];
#pragma unroll
    for (u32 k = 0; k < Depth; k++)
      if (u32 v = first + k * width(); v < vectors) held[k] = load<true>(m.src, v);
#pragma unroll
    for (u32 k = 0; k < Depth; k++)
      if (u32 v = first + k * width(); v < vectors) store<true>(m.dst, v, held[k]);
  });
  for (u64 i = vectors * 16ull + thread(); i < m.bytes; i += blocks() * width()) m.dst[i] = m.src[i];
}

struct AddHalf {
  float *dst;
  const float *src;
  u64 count;
};

KERNEL add_half(AddHalf k) {
  if (thread() < k.count) k.dst[thread()] = k.src[thread()] + 0.5f;
}

struct Add {
  float *sum;
  const float *a, *b;
  u32 *blockSM;
  u64 count;
};

KERNEL vadd(Add k) {
  if (thread() < k.count) k.sum[thread()] = k.a[thread()] + k.b[thread()];
  if (lane() == 0) k.blockSM[block()] = __nvvm_read_ptx_sreg_smid();
}

struct Mail {
  char *dst;
  u64 length;
};

KERNEL mail(Mail k) {
  if (thread() < k.length) k.dst[thread()] = message[thread()];
}

DEVICE u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// The turn limit ends the loop even if the timer has stopped.
KERNEL delay(u64 duration) {
  u64 start = nanoseconds();
  for (u64 turn = 0; turn < duration && nanoseconds() - start < duration; turn++) {}
}
