// A stand-in for libgdrapi over host memory. It holds its caller to the real
// library's rules: it returns their errno, or aborts where the real one would
// corrupt memory. Build it with -DOLD for a library from before 2.4.
#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GPU_PAGE 65536
#define HANDLE 0xfedcba9876543210

typedef struct { unsigned long h; } handle;
struct info { uint64_t va, mapped_size; uint32_t page_size; uint64_t cycles; uint32_t cycles_per_ms, flags; };
struct info_v2 { struct info v1; int mapping_type; };
_Static_assert(sizeof(struct info) == 40 && sizeof(struct info_v2) == 48, "the sizes in gdrapi.h");

static int session, opened, pinned;
static uint64_t address, pinned_size, mapped_size;
static char *mapped;

// STANDIN_FAIL names a function that fails.
static int fails(const char *name) {
  const char *failing = getenv("STANDIN_FAIL");
  return failing && !strcmp(failing, name);
}

static void require_pinned(handle h) { assert(opened && pinned && h.h == HANDLE); }

int standin_held(void) { return opened + pinned + (mapped != NULL); }

void *gdr_open(void) {
  if (fails("gdr_open")) return NULL;
  assert(!opened++);
  return &session;
}

int gdr_close(void *g) {
  assert(g == &session && opened-- && !pinned);
  return 0;
}

int gdr_pin_buffer(void *g, unsigned long addr, size_t size, uint64_t token, uint32_t space, handle *h) {
  assert(g == &session && opened && !pinned);
  if (!h || !addr || !size || token || space) return EINVAL;
  if (fails("gdr_pin_buffer")) return ENOMEM;
  address = addr, pinned_size = size, pinned = 1, h->h = HANDLE;
  return 0;
}

int gdr_unpin_buffer(void *g, handle h) {
  require_pinned(h);
  assert(g == &session && !mapped);
  pinned = 0;
  return 0;
}

int gdr_map(void *g, handle h, void **va, size_t size) {
  require_pinned(h);
  assert(g == &session);
  if (mapped) return EAGAIN;
  if (address % GPU_PAGE || size > pinned_size || fails("gdr_map")) return EINVAL;
  *va = mapped = mmap(NULL, mapped_size = size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return 0;
}

int gdr_unmap(void *g, handle h, void *va, size_t size) {
  require_pinned(h);
  if (!mapped) return EINVAL;
  assert(g == &session && va == mapped && size == mapped_size);
  munmap(mapped, size);
  mapped = NULL;
  return fails("gdr_unmap") ? EIO : 0;
}

static int describe(void *g, handle h, struct info *info) {
  require_pinned(h);
  assert(g == &session);
  if (fails("gdr_get_info")) return EIO;
  *info = (struct info){address - (fails("address") ? GPU_PAGE : 0), pinned_size, GPU_PAGE, 1, 1, mapped ? 3 : 0};
  return 0;
}

#ifdef OLD
int gdr_get_info(void *g, handle h, struct info *info) { return describe(g, h, info); }
#else
// The real one still exports this, and it does not know the dma-buf back end.
int gdr_get_info(void) { return EBADF; }

int gdr_get_info_v2(void *g, handle h, struct info_v2 *info) {
  info->mapping_type = 1;
  return describe(g, h, &info->v1);
}
#endif

static int move(handle h, void *to, const void *from, const char *in_mapping, size_t size) {
  require_pinned(h);
  if (!mapped || fails("copy")) return EINVAL;
  assert(in_mapping >= mapped && in_mapping + size <= mapped + mapped_size);
  memcpy(to, from, size);
  return 0;
}

int gdr_copy_to_mapping(handle h, void *to, const void *from, size_t size) { return move(h, to, from, to, size); }
int gdr_copy_from_mapping(handle h, void *to, const void *from, size_t size) { return move(h, to, from, from, size); }
