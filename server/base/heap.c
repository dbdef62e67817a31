#include "base/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct guard {
    bool is_on;
    size_t largest_block;
    enum heap_outcome outcome;
} guard;

void heap_guard_begin(size_t largest_block)
{
    guard = (struct guard){.is_on = true, .largest_block = largest_block};
}

void heap_guard_allow(size_t more)
{
    guard.largest_block += more;
}

enum heap_outcome heap_guard_end(void)
{
    guard.is_on = false;
    return guard.outcome;
}

size_t heap_guard_limit(void)
{
    return guard.is_on ? guard.largest_block : SIZE_MAX;
}

void heap_guard_note(enum heap_outcome outcome)
{
    guard.outcome = outcome ? outcome : guard.outcome;
}

#ifdef SANITIZED

/* A sanitizer has its own allocator, which calls this for each new block. */
void __sanitizer_malloc_hook(void *block, size_t size);
void __sanitizer_malloc_hook(void *block, size_t size)
{
    if (guard.is_on)
        memset(block, 0, size);
}

#else

/* Before glibc 2.34, dlsym() calls calloc(), and does without the memory if that fails. */
static _Thread_local volatile bool is_in_dlsym;

static void *find_hidden(const char *name)
{
    is_in_dlsym = true;
    void *function = dlsym(RTLD_NEXT, name);
    is_in_dlsym = false;
    return function;
}

/* The function that this file's hides: the C library's, or that of a preloaded allocator. */
#define HIDDEN(name)                                                                               \
    __extension__({                                                                                \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = find_hidden(#name);                                                            \
        (__typeof__(name) *)(void *)found;                                                         \
    })

static bool allows(size_t size)
{
    if (!guard.is_on || size <= guard.largest_block)
        return true;
    guard.outcome = HEAP_REFUSED;
    errno = ENOMEM;
    return false;
}

static void *note_failure(void *block, size_t size)
{
    if (guard.is_on && !block && size)
        guard.outcome = HEAP_RAN_OUT;
    return block;
}

static void *clear_from(void *block, size_t start)
{
    const size_t end = guard.is_on && block ? malloc_usable_size(block) : 0;
    if (start < end)
        memset((char *)block + start, 0, end - start);
    return block;
}

void *calloc(size_t nmemb, size_t size)
{
    if (is_in_dlsym || !allows(nmemb * size))
        return NULL;
    return note_failure(HIDDEN(calloc)(nmemb, size), size);
}

/* calloc() does not touch pages that are new from the system. C++'s `new` comes here too. */
void *malloc(size_t size)
{
    return guard.is_on ? calloc(1, size) : HIDDEN(malloc)(size);
}

void *realloc(void *ptr, size_t size)
{
    const size_t kept = guard.is_on ? malloc_usable_size(ptr) : 0;
    return allows(size) ? clear_from(note_failure(HIDDEN(realloc)(ptr, size), size), kept) : NULL;
}

void *memalign(size_t alignment, size_t size)
{
    if (!allows(size))
        return NULL;
    return clear_from(note_failure(HIDDEN(memalign)(alignment, size), size), 0);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    if (!allows(size))
        return NULL;
    return clear_from(note_failure(HIDDEN(aligned_alloc)(alignment, size), size), 0);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!allows(size))
        return ENOMEM;
    const int error = HIDDEN(posix_memalign)(memptr, alignment, size);
    clear_from(note_failure(error ? NULL : *memptr, size), 0);
    return error;
}

#endif
