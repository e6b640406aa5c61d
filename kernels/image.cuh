// The data pattern. pattern.go and image.go are its twin on the CPU.
#define INLINE __attribute__((always_inline))
#define DEVICE __attribute__((device)) INLINE inline

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;
typedef u32 Vector __attribute__((ext_vector_type(4)));

enum Kind : u64 { Bits, Floats, Constant, Text };

struct Term {
  u64 start, period, step;
};

struct Image {
  Kind kind;
  u64 seed;
  Term a, b;
  u64 from, to;
  u64 inside, outside; // XOR masks, with their byte in all four places of a word
};

__attribute__((device, aligned(16))) const char message[64] = "the little gpu man says you've got mail";

DEVICE u64 mix(u64 x) {
  x *= 0x9e3779b97f4a7c15;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

DEVICE u32 quarters(const Term &t, u32 index) {
  return (t.period ? u32(t.start + index) % u32(t.period) : u32(mix(t.start + index) >> 42)) * u32(t.step);
}

template <bool BitsOnly> DEVICE Vector pattern(const Image &image, u32 v) {
  if (BitsOnly || image.kind == Bits) {
    u64 low = mix(image.seed + v * 2ull), high = mix(image.seed + v * 2ull + 1);
    return Vector{u32(low), u32(low >> 32), u32(high), u32(high >> 32)};
  }
  if (image.kind == Text) return ((const Vector *)message)[v % 4];
  Vector words = u32(image.seed);
  if (image.kind == Floats)
#pragma unroll
    for (u32 i = 0; i < 4; i++)
      words[i] = __builtin_bit_cast(u32, float(words[i] + quarters(image.a, v * 4 + i) + quarters(image.b, v * 4 + i)) * 0.25f);
  return words;
}

// bytesBelow masks the bytes of the word at offset that lie below limit.
DEVICE u32 bytesBelow(u64 offset, u64 limit) {
  return limit <= offset ? 0 : limit >= offset + 4 ? ~0u : ~(~0u << u32(limit - offset) * 8);
}

template <bool BitsOnly> DEVICE Vector expected(const Image &image, u32 v) {
  Vector words = pattern<BitsOnly>(image, v);
  u64 offset = v * 16ull;
  if (offset >= image.from && offset + 16 <= image.to) return words ^ u32(image.inside);
#pragma unroll
  for (u32 i = 0; i < 4; i++) {
    u32 window = ~bytesBelow(offset + i * 4, image.from) & bytesBelow(offset + i * 4, image.to);
    words[i] ^= (u32(image.inside) & window) | (u32(image.outside) & ~window);
  }
  return words;
}
