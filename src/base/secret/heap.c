/* A buddy allocator: OpenSSL's secure heap maps its own pages, and cannot be given ours. */
#include "base/secret/heap.h"

#include "base/secret/pages.h"
#include "base/wipe.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define SEARCH_FOR_POINTERS(memory, len) __lsan_register_root_region(memory, len)
#define FORBID(memory, len) ASAN_POISON_MEMORY_REGION(memory, len)
#define PERMIT(memory, len) ASAN_UNPOISON_MEMORY_REGION(memory, len)
#else
#define SEARCH_FOR_POINTERS(memory, len) ((void)0)
#define FORBID(memory, len) ((void)0)
#define PERMIT(memory, len) ((void)0)
#endif

#define ORDER_MIN 6
#define ORDER_MAX 21
/* The unit of growth, which is no smaller than a page anywhere. */
#define GROWTH ((size_t)1 << 16)

/* It has 2^order bytes, at an offset that is a multiple of that. */
struct block {
    struct heap *heap;
    uint32_t len; /* of what was asked for */
    uint8_t order;
    bool is_free;
    LIST_ENTRY(block) in_list; /* only while it is free; the caller's bytes start here */
};

#define HEADER_SIZE offsetof(struct block, in_list)

struct heap {
    pthread_mutex_t lock;
    enum heap_kind kind;
    uint8_t *base;
    size_t size;
    size_t used;
    size_t committed;
    LIST_HEAD(, block) free_blocks[ORDER_MAX + 1];
};

static _Thread_local struct heap *current;
static _Thread_local bool lent;

static void add_free_block(struct heap *heap, size_t offset, unsigned order)
{
    struct block *block = (void *)(heap->base + offset);
    PERMIT(block, sizeof(*block));
    *block = (struct block){.heap = heap, .order = (uint8_t)order, .is_free = true};
    LIST_INSERT_HEAD(&heap->free_blocks[order], block, in_list);
}

struct heap *heap_new(size_t size, enum heap_kind kind)
{
    static struct heap heaps[320];
    static size_t count;
    uint8_t *base = count < COUNT_OF(heaps) ? secret_pages_reserve(size, kind == HEAP_KEYED) : NULL;
    if (base == NULL)
        return NULL;

    heaps[count] =
        (struct heap){.lock = PTHREAD_MUTEX_INITIALIZER, .kind = kind, .base = base, .size = size};
    return &heaps[count++];
}

static void merge_free_block(struct heap *heap, size_t offset, unsigned order)
{
    for (; order < ORDER_MAX; order++) {
        size_t size = (size_t)1 << order;
        struct block *buddy = (void *)(heap->base + (offset ^ size));
        if ((offset ^ size) + size > heap->committed || !buddy->is_free || buddy->order != order)
            break;
        LIST_REMOVE(buddy, in_list);
        offset &= ~size;
    }
    add_free_block(heap, offset, order);
}

/* A heap grows only on demand, since other processes share the limit on secret pages. */
static bool grow(struct heap *heap)
{
    size_t offset = heap->committed;
    if (heap->size - offset < GROWTH ||
        !secret_pages_commit(heap->base + offset, GROWTH, heap->kind == HEAP_KEYED))
        return false;
    /* The leak checker must see OpenSSL's pointers in a spilling heap, and can read no other. */
    if (heap->kind == HEAP_SPILLING)
        SEARCH_FOR_POINTERS(heap->base + offset, GROWTH);
    heap->committed += GROWTH;
    merge_free_block(heap, offset, (unsigned)__builtin_ctzl(GROWTH));
    return true;
}

static unsigned smallest_free(const struct heap *heap, unsigned order)
{
    while (order <= ORDER_MAX && LIST_EMPTY(&heap->free_blocks[order]))
        order++;
    return order;
}

static struct block *take_block(struct heap *heap, unsigned order)
{
    unsigned found = smallest_free(heap, order);
    while (found > ORDER_MAX && order <= ORDER_MAX && ((size_t)1 << order) <= heap->size &&
           grow(heap))
        found = smallest_free(heap, order);
    if (found > ORDER_MAX)
        return NULL;
    struct block *block = LIST_FIRST(&heap->free_blocks[found]);
    LIST_REMOVE(block, in_list);
    while (found-- > order)
        add_free_block(heap, (size_t)((uint8_t *)block - heap->base) + ((size_t)1 << found), found);
    block->order = (uint8_t)order;
    block->is_free = false;
    heap->used += (size_t)1 << order;
    return block;
}

struct heap *heap_enter(struct heap *heap)
{
    struct heap *previous = current;
    current = heap;
    return previous;
}

void *heap_take(size_t size)
{
    struct heap *heap = current;
    unsigned order = ORDER_MIN;
    if (heap == ORDINARY_HEAP)
        return malloc(size);
    while (order <= ORDER_MAX && ((size_t)1 << order) - HEADER_SIZE < size)
        order++;
    (void)pthread_mutex_lock(&heap->lock);
    struct block *block = take_block(heap, order);
    (void)pthread_mutex_unlock(&heap->lock);
    if (block == NULL)
        return heap->kind == HEAP_SPILLING ? malloc(size) : NULL;
    block->len = (uint32_t)size;
    FORBID(&block->in_list, ((size_t)1 << order) - HEADER_SIZE);
    PERMIT(&block->in_list, size);
    return &block->in_list;
}

static struct block *block_of(void *memory)
{
    return (void *)((uint8_t *)memory - HEADER_SIZE);
}

void heap_release(void *memory)
{
    if (!secret_pages_contain(memory)) {
        free(memory);
        return;
    }
    struct block *block = block_of(memory);
    struct heap *heap = block->heap;
    wipe(memory, block->len);
    FORBID(memory, block->len);
    (void)pthread_mutex_lock(&heap->lock);
    heap->used -= (size_t)1 << block->order;
    merge_free_block(heap, (size_t)((uint8_t *)block - heap->base), block->order);
    (void)pthread_mutex_unlock(&heap->lock);
}

size_t heap_size(void)
{
    return current != ORDINARY_HEAP ? current->size : SIZE_MAX;
}

size_t heap_used(void)
{
    if (current == ORDINARY_HEAP)
        return 0;
    (void)pthread_mutex_lock(&current->lock);
    size_t used = current->used;
    (void)pthread_mutex_unlock(&current->lock);
    return used;
}

bool heap_lend_to_openssl(bool lend)
{
    bool previous = lent;
    lent = lend;
    return previous;
}

static size_t len_of(void *memory)
{
    return secret_pages_contain(memory) ? block_of(memory)->len : malloc_usable_size(memory);
}

static void *openssl_malloc(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    return size == 0 ? NULL : lent ? heap_take(size) : malloc(size);
}

/* OpenSSL frees a link's traffic secrets without wiping them, and nothing marks them as such. */
static void openssl_free(void *memory, const char *file, int line)
{
    (void)file;
    (void)line;
    if (memory != NULL && !secret_pages_contain(memory))
        wipe(memory, len_of(memory));
    heap_release(memory);
}

/* Memory stays in the heap that it came from, since other threads may need access to it. */
static void *openssl_realloc(void *memory, size_t size, const char *file, int line)
{
    if (memory == NULL)
        return openssl_malloc(size, file, line);
    struct heap *previous =
        heap_enter(secret_pages_contain(memory) ? block_of(memory)->heap : ORDINARY_HEAP);
    void *moved = size > 0 ? heap_take(size) : NULL;
    (void)heap_enter(previous);
    if (moved != NULL)
        memcpy(moved, memory, size < len_of(memory) ? size : len_of(memory));
    if (moved != NULL || size == 0)
        openssl_free(memory, file, line);
    return moved;
}

bool heap_hook_openssl(void)
{
    return CRYPTO_set_mem_functions(openssl_malloc, openssl_realloc, openssl_free) == 1;
}
