/* The heap's metrics on a few blocks, by the definitions in specs/heap.md. */
#include "trace_script.h"

#include "libsample/trace/heap/growth_bound.h"

/*
 * A block of 1,000 bytes at the rate 1,443 has the chance 0.49993, and weighs 2,000. Thinned twice,
 * it has a quarter of that chance, as it would at the rate 7,490, and weighs 8,001.
 */
#define SAMPLED "bytes=1000 rate=1443"
#define THINNED SAMPLED " downsampling=2"

static void start(struct script *script, const char *statements)
{
    script_start(script, WITH_HEAP);
    script_play(script, "0 1 exec prog\n%s", statements);
}

Test(trace_heap, each_metric_has_its_blocks)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=100, 2 1 alloc b at=2 bytes=50, 3 1 free at=1\n"
                   "4 1 alloc c at=3 bytes=70, 4 1 alloc d at=4 bytes=0, 5 1 free at=9\n"
                   "6 1 exit, 7 1 end");
    expect_rows(&script, "alloc_space", "bytes rate",
                "a bytes=100 rate=1 100\nb bytes=50 rate=1 50\nc bytes=70 rate=1 70\n");
    expect_rows(&script, "alloc_objects", "", "a 1\nb 1\nc 1\nd 1\n");
    expect_rows(&script, "inuse_space", "", "b 50\nc 70\n");
    expect_rows(&script, "inuse_objects", "", "b 1\nc 1\nd 1\n");
    expect_rows(&script, "peak_space", "event", "a event=peak_space 100\nb event=peak_space 50\n");
    expect_rows(&script, "released_space", "released",
                "a 100\nb released=exit 50\nc released=exit 70\n");
    cr_expect_eq(trace_totals(script.trace).heap_samples, 4);
}

Test(trace_heap, a_new_block_at_an_address_frees_the_old_one_and_a_late_free_does_not)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=100, 3 1 alloc b at=1 bytes=50");
    script_play(&script, "2 1 free at=1");
    expect_rows(&script, "inuse_space", "", "b 50\n");
    expect_rows(&script, "released_space", "", "a 100\n");
    script_play(&script, "3 1 free at=1");
    expect_rows(&script, "inuse_space", "", "");
}

Test(trace_heap, blocks_last_until_the_last_thread_exits_or_one_calls_exec)
{
    SCOPED_SCRIPT script;
    start(&script, "0 1/2 fork 1, 0 1/3 existing, 0 1/3 existing, 1 1 alloc a at=1 bytes=100\n"
                   "2 1 exit, 3 1/2 exit, 3 1/3 rename x unmaps\n"
                   "0 5 exec prog, 0 5/6 fork 5, 1 5 alloc b at=1 bytes=50, 2 5 exec next\n"
                   "3 5 alloc c at=1 bytes=7, 4 5 exit");
    expect_rows(&script, "released_space", "released", "b 50\nc released=exit 7\n");
    expect_rows(&script, "inuse_space", "", "a 100\nc 7\n");
    script_play(&script, "5 1/3 exit");
    expect_rows(&script, "released_space", "released",
                "a released=exit 100\nb 50\nc released=exit 7\n");
}

Test(trace_heap, the_youngest_child_takes_over_the_blocks_that_it_has_a_copy_of)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=1, 2 2 fork 1, 3 1 alloc b at=2 bytes=2\n"
                   "3 1 alloc c at=3 bytes=4, 3 1 alloc d at=4 bytes=8, 4 3 fork 1\n"
                   "5 1 alloc e at=5 bytes=16, 6 3 free at=3, 6 3 alloc f at=4 bytes=32\n"
                   "7 4 fork 1, 7 4 exec other, 8 1 exit");
    expect_rows(&script, "released_space", "", "c 4\nd 8\ne 16\n");
    script_play(&script, "9 3 exit");
    expect_rows(&script, "released_space", "", "b 2\nc 4\nd 8\ne 16\nf 32\n");
    script_play(&script, "10 2 free at=1");
    expect_rows(&script, "inuse_space", "", "b 2\nc 4\nd 8\ne 16\nf 32\n");
}

Test(trace_heap, a_grandchild_has_only_what_its_parent_had_of_the_grandparents_blocks)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=1, 1 1 alloc b at=2 bytes=2, 2 2 fork 1\n"
                   "3 1 alloc c at=3 bytes=4, 4 2 free at=2, 5 3 fork 2, 6 2 exit, 7 1 exit");
    expect_rows(&script, "released_space", "", "b 2\nc 4\n");
}

Test(trace_heap, a_sample_weighs_its_size_over_its_probability)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 " SAMPLED ", 1 1 alloc b at=2 bytes=10 rate=1000\n"
                   "1 1 alloc c at=3 bytes=99999 rate=1000, 1 1 alloc d at=4 bytes=1000 rate=2200");
    expect_rows(&script, "alloc_space", "", "a 2000\nb 1005\nc 99999\nd 2738\n");
    expect_rows(&script, "inuse_objects", "", "a 2\nb 101\nc 1\nd 3\n");
    expect_fact(&script, "heap.thinned", "");
}

Test(trace_heap, a_downsampled_block_has_its_full_weight_in_use_only_after_100_ms)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 " THINNED ", 101 1 lost 0");
    expect_rows(&script, "alloc_space", "rate", "a rate=7490 8001\n");
    expect_rows(&script, "inuse_space", "rate", "a rate=1443 2000\n");
    expect_fact(&script, "heap.thinned", "6001");
    script_play(&script, "101.1 1 lost 0");
    expect_rows(&script, "inuse_space", "rate", "a rate=7490 8001\n");
    expect_fact(&script, "heap.thinned", "");
    script_play(&script, "102 1 free at=1");
    expect_rows(&script, "released_space", "rate", "a rate=7490 8001\n");
}

Test(trace_heap, the_excess_weight_of_a_short_lived_downsampled_block_is_released_once)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 " THINNED ", 2 1 free at=1, 90 1 alloc b at=1 " THINNED "\n"
                   "0 2 exec prog, 90 2 alloc c at=1 " THINNED ", 91 2 exit, 110 1 end continues");
    expect_rows(&script, "released_space", "rate",
                "a rate=1443 2000\na rate=7490 6001\nb rate=7490 6001\nc rate=7490 8001\n");
    expect_rows(&script, "inuse_space", "", "b 2000\nc 8001\n");
    script_start_over(&script);
    script_play(&script, "300 1 free at=1");
    expect_rows(&script, "released_space", "", "b 2000\n");
}

Test(trace_heap, downsampled_blocks_become_long_lived_in_order)
{
    SCOPED_SCRIPT script;
    start(&script, "");
    for (int i = 0; i < 20; i++)
        script_play(&script, "%d 1 alloc a at=%d " THINNED, 30 * i, i);
    expect_rows(&script, "inuse_space", "rate", "a rate=1443 8000\na rate=7490 128016\n");
}

Test(trace_heap, an_interval_has_a_peak_of_its_own)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=900, 2 1 alloc b at=2 bytes=40, 3 1 free at=1\n"
                   "0 2 exec prog, 1 2 alloc f at=1 bytes=5, 3 2 exit, 4 1 end continues");
    script_start_over(&script);
    script_play(&script, "5 1 alloc c at=3 bytes=20, 6 1 free at=3, 7 1 end continues");
    expect_rows(&script, "peak_space", "comm", "b comm=prog 40\nc comm=prog 20\n");
    expect_rows(&script, "inuse_space", "bytes", "b bytes=40 40\n");
    expect_rows(&script, "alloc_space", "", "c 20\n");
    script_start_over(&script);
    script_play(&script, "8 1 free at=2, 9 1 end");
    expect_rows(&script, "peak_space", "", "b 40\n");
}

Test(trace_heap, the_blocks_of_the_peak_are_kept_through_thousands_of_frees)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a at=1 bytes=5000, 1 1 free at=1");
    for (int size = 5001; size <= 6500; size++)
        script_play(&script, "2 1 alloc b at=1 bytes=%d, 2 1 free at=1", size);
    for (int address = 0; address < 1200; address++)
        script_play(&script, "3 1 alloc c at=%d bytes=10", address);
    for (int address = 0; address < 1200; address++)
        script_play(&script, "4 1 free at=%d", address);
    expect_rows(&script, "peak_space", "", "c 12000\n");
}

Test(trace_heap, sizes_beyond_the_first_4096_are_rounded_to_three_digits)
{
    SCOPED_SCRIPT script;
    start(&script, "");
    for (int size = 10001; size <= 14096; size++)
        script_play(&script, "1 1 alloc a at=1 bytes=%d", size);
    script_play(&script, "2 1 alloc b at=1 bytes=14096, 2 1 alloc c at=2 bytes=123499\n"
                         "2 1 alloc d at=3 bytes=123500, 2 1 alloc e at=4 bytes=999");
    expect_rows(&script, "inuse_space", "bytes",
                "b bytes=14096 14096\nc bytes=123000 123499\nd bytes=124000 123500\n"
                "e bytes=999 999\n");
}

Test(trace_heap, the_preloaded_library_appears_in_stacks_only_for_its_own_work)
{
    SCOPED_SCRIPT script;
    start(&script, "1 1 alloc a;libheap:a;libheap:b at=1 bytes=1\n"
                   "1 1 alloc b;libstdc++:_Znam;libstdc++:_Znwm;libheap:a at=2 bytes=2\n"
                   "1 1 alloc libstdc++:_Znwm;libstdc++:a;libheap:a at=3 bytes=3\n"
                   "1 1 alloc libheap:a at=4 bytes=4\n"
                   "2 1 sample a;libheap:a;libheap:b, 2 1 sample b;libheap:a;libc:a\n"
                   "2 1 sample c;libheap:a;kernel:a, 2 1 sample d;libstdc++:_Znwm\n"
                   "2 1 map [vdso] start=0x1000 size=0x1000, 2 1 sample e;libheap:a;0x1008\n"
                   "3 1 gap begins mappings, 4 1 alloc f at=5 bytes=5");
    expect_rows(&script, "alloc_space", "cause",
                "[unknown] 4\n[unsampled] cause=lost 5\na 1\nb 2\n"
                "libstdc++:operator new(unsigned long);libstdc++:a 3\n");
    expect_rows(&script, "cpu", "",
                "a;[heap profiler] 1\nb;libc:a 1\nc;[heap profiler];kernel:a 1\n"
                "d;libstdc++:operator new(unsigned long) 1\ne;[heap profiler] 1\n");
}

Test(trace_heap, a_block_has_no_state_beside_wall_time)
{
    SCOPED_SCRIPT script;
    script_start(&script, WITH_HEAP | WITH_WALL);
    script_play(&script, "0 1 exec prog, 1 1 alloc a at=1 bytes=1");
    expect_rows(&script, "alloc_space", "state event", "a event=alloc_space 1\n");
}

Test(trace_heap, hidden_growth_is_how_far_a_site_has_moved_to_new_addresses)
{
    const struct {
        uint32_t pid, stack, thread;
        uint64_t address;
        int64_t skipped, growth;
    } samples[] = {
        {1, 1, 1, 0x10000, 50000, 50000},                                /* the site's first */
        {1, 1, 1, 0x13000, 50000, 0x3000}, {1, 1, 1, 0x10000, 50000, 0}, /* an address recurs */
        {1, 1, 1, 0xe000, 50000, 0x2000},  {1, 1, 1, 0x90000, 50000, 50000},
        {1, 1, 1, 0x50000, 0, 0}, /* not thinned */
        {1, 1, 1, 0x51000, 50000, 0x1000}, {1, 2, 1, 0x51010, 50000, 50000},
        {1, 1, 2, 0x51020, 50000, 50000},  {2, 1, 3, 0x10000, 50000, 50000},
    };
    SCOPED(growth_bound_free) struct growth_bound bound = {0};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct heap_block block = {{samples[i].stack, .thread_labels = samples[i].thread},
                                   samples[i].address};
        assert_ok(growth_bound_add(&bound, samples[i].pid, &block, samples[i].skipped));
        cr_expect_eq(block.hidden_growth, samples[i].growth, "sample %zu", i);
        sum += samples[i].growth;
    }
    for (uint64_t address = 0; address < 70000; address++)
        if (!succeeded(growth_bound_add(&bound, 3, &(struct heap_block){.address = address}, 0)))
            cr_assert_fail();
    cr_expect_eq(bound.bytes, sum);
    cr_expect_lt(bound.addresses.entries.count, 65536);
}

/* Adds a block to a chosen half, instead of a random one. */
static struct heap_block add_to_peak(struct heap_peak *peak, uint64_t bytes, uint64_t rate,
                                     int half)
{
    for (;; random_next(&peak->random)) {
        struct heap_peak tried = *peak;
        struct heap_block block = {.bytes = bytes};
        peak_add(&tried, &block, rate);
        if (rate == 1 || (block.halves[half] && !block.halves[!half])) {
            *peak = tried;
            return block;
        }
    }
}

static void remove_from_peak(struct heap_peak *peak, struct heap_block *block)
{
    assert_ok(peak_remove(peak, *block));
    block->freed = peak->step;
}

/* 8 bytes at the rate 1,000 weigh 1,004, and 2,004 within a half. */
Test(trace_heap, each_half_of_the_samples_is_read_at_the_others_maximum)
{
    struct heap_peak peak = {0};
    struct heap_block first = add_to_peak(&peak, 8, 1000, 0),
                      second = add_to_peak(&peak, 8, 1000, 0),
                      beside = add_to_peak(&peak, 8, 1000, 1);
    remove_from_peak(&peak, &first);
    struct heap_block later = add_to_peak(&peak, 8, 1000, 1);
    cr_expect_eq(peak_weight_of(&peak, &first), 0);
    cr_expect_eq(peak_weight_of(&peak, &second), 1002);
    cr_expect_eq(peak_weight_of(&peak, &beside), 1002);
    cr_expect_eq(peak_weight_of(&peak, &later), 0);
    vec_free(&peak.freed);
}

Test(trace_heap, a_peak_that_is_known_exactly_is_taken_over_lower_noisy_ones_in_each_interval)
{
    struct heap_peak peak = {0};
    for (uint64_t size = 3000; size >= 2500; size -= 500) {
        struct heap_block exact = add_to_peak(&peak, size, 1, 0);
        remove_from_peak(&peak, &exact);
        struct heap_block noise[] = {add_to_peak(&peak, 8, 1000, 0),
                                     add_to_peak(&peak, 8, 1000, 0)};
        cr_expect_eq(peak_weight_of(&peak, &exact), (int64_t)size);
        remove_from_peak(&peak, &noise[0]);
        remove_from_peak(&peak, &noise[1]);
        peak_reset(&peak);
    }
    /* Its blocks are kept although each half had its maximum at another time. */
    for (int half = 0; half < 2; half++) {
        struct heap_block noise[] = {add_to_peak(&peak, 8, 1000, half),
                                     add_to_peak(&peak, 8, 1000, half)};
        remove_from_peak(&peak, &noise[0]);
        remove_from_peak(&peak, &noise[1]);
    }
    struct heap_block exact = add_to_peak(&peak, 3000, 1, 0);
    remove_from_peak(&peak, &exact);
    cr_expect_eq(peak_weight_of(&peak, vec_last(&peak.freed)), 3000);
    vec_free(&peak.freed);
}
