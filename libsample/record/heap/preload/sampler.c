#include "sampler.h"

#include "identity.h"
#include "notes.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The loader is always there, and need not be linked to. */
#pragma weak _r_debug

enum { EARLY_SIZE = 4096, ALIGNMENT = 16, LARGEST_LOADER = 1 << 20, FRACTION_BITS = 24 };

static enum { UNREADY, LOOKING_UP, HAS_ALLOCATOR, ON, OFF } stage;
static _Alignas(ALIGNMENT) char early[EARLY_SIZE];
static size_t early_used;
static uintptr_t loader;

OF_THREAD size_t bytes_left;
static OF_THREAD uint64_t dice, drawn_rate; /* the second is 0 until a distance has been drawn */

static void *early_malloc(size_t size)
{
    size_t taken = (size / ALIGNMENT + 1) * ALIGNMENT;
    if (size >= EARLY_SIZE || early_used + taken > EARLY_SIZE)
        return NULL;
    void *block = early + early_used;
    early_used += taken;
    *filter_count_of(block) = FILTER_STUCK;
    return block;
}

static void *early_calloc(size_t count, size_t size)
{
    return early_malloc(count * size);
}

static void early_free(void *block)
{
    sampler_get_ready();
    if (stage > LOOKING_UP)
        next.free(block);
}

struct allocator next = {early_malloc, early_calloc, .free = early_free};

bool is_early_block(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early < EARLY_SIZE;
}

size_t early_bytes_from(const void *block)
{
    return (size_t)(early + EARLY_SIZE - (const char *)block);
}

/* Or else a parent and all its children would take their next sample together. */
static void draw_anew(void)
{
    int before = errno;
    bytes_left = drawn_rate = dice = 0;
    /* This child may fork again before it has a sample, and only it can tell of a new namespace. */
    if (stage == ON)
        identity_of_thread();
    errno = before;
}

/* The first allocation comes before any second thread, but may come before the environment. */
void sampler_get_ready(void)
{
    if (stage == UNREADY) {
        stage = LOOKING_UP;
#define LOOK_UP(name) .name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name)
        next =
            (struct allocator){LOOK_UP(malloc),         LOOK_UP(calloc),   LOOK_UP(realloc),
                               LOOK_UP(free),           LOOK_UP(memalign), LOOK_UP(aligned_alloc),
                               LOOK_UP(posix_memalign), LOOK_UP(valloc),   LOOK_UP(pvalloc)};
        stage = HAS_ALLOCATOR;
    }
    if (stage != HAS_ALLOCATOR || !environ)
        return;
    stage = notes_open() ? ON : OFF;
    loader = _r_debug.r_ldbase;
    for (size_t i = 0; stage == ON && notes_are_exact() && i < FILTER_SIZE; i++)
        sampled_filter[i] = FILTER_STUCK;
}

__attribute__((constructor)) static void start(void)
{
    int before = errno;
    sampler_get_ready();
    pthread_atfork(NULL, NULL, draw_anew);
    errno = before;
}

void sampler_mind_caller(const void *caller)
{
    if ((uintptr_t)caller - loader < LARGEST_LOADER)
        notes_suspect_mappings();
}

/*
 * -ln(u) for a uniform u, in fixed point: floating point would raise the program's exception flags.
 * Each squaring of the mantissa gives one more bit of its binary logarithm.
 */
static uint64_t draw_exponential(void)
{
    const uint64_t ln_2 = 11629080; /* in that fixed point */
    dice = dice ? dice : notes_clock() * (uint64_t)syscall(SYS_gettid);
    uint64_t bits = dice += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    bits = (bits ^ bits >> 31) | 1;
    int zeros = __builtin_clzll(bits);
    uint64_t mantissa = bits << zeros >> 32, logarithm = 0;
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        logarithm = logarithm << 1 | mantissa >> 32;
        mantissa >>= logarithm & 1;
    }
    return ((((uint64_t)zeros + 1) << FRACTION_BITS) - logarithm) * ln_2 >> FRACTION_BITS;
}

static size_t draw_distance(void)
{
    drawn_rate = notes_rate();
    /* A block of Z bytes then has a chance of exactly 1 - exp(-Z / rate). */
    return drawn_rate == 1 ? 0 : 1 + (size_t)(draw_exponential() * drawn_rate >> FRACTION_BITS);
}

/* Meanwhile nothing is counted, as one function of an allocator may call another. */
struct turn sampler_enter(size_t size)
{
    int before = errno;
    struct turn turn = {0};
    sampler_get_ready();
    if (stage == ON && notes_are_read()) {
        size_t first = drawn_rate ? 0 : draw_distance();
        size = counted_size(size);
        turn = size < first ? (struct turn){0, first - size} : (struct turn){drawn_rate, 0};
        turn.bytes_left = turn.rate ? draw_distance() : turn.bytes_left;
    } else if (stage >= ON) {
        turn.bytes_left = SIZE_MAX;
    }
    bytes_left = stage > LOOKING_UP ? SIZE_MAX : 0;
    errno = before;
    return turn;
}

void *sampler_leave(struct turn turn, void *block, size_t size)
{
    int before = errno;
    if (block && turn.rate && (turn.rate == 1 || sampled_add(block)))
        note_allocation(block, turn.rate == 1 ? size : counted_size(size), turn.rate);
    else if (block && turn.rate)
        note_dropped();
    bytes_left = turn.bytes_left;
    errno = before;
    return block;
}

bool sampler_forget(const void *block)
{
    return block && (notes_are_exact() || sampled_remove(block));
}

void sampler_tell_free(const void *block, uint64_t time)
{
    int before = errno;
    note_free(block, time);
    errno = before;
}

void release_sampled(void *block)
{
    if (is_early_block(block))
        return;
    if (sampler_forget(block))
        sampler_tell_free(block, 0);
    next.free(block);
}
