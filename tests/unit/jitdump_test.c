#include "support.h"

#include "libsample/binary/symbols/jitdump.h"
#include "libsample/profile/conventions.h"
#include "libsample/trace/trace.h"

#include <byteswap.h>
#include <stdio.h>
#include <unistd.h>

enum { LOAD, MOVE, LINES, CODE = 0x7000, ELSEWHERE = 0x9000, CODE_SIZE = 32 };

static bool find_frame(struct jitdump *dump, uint64_t address, uint64_t time,
                       struct source_frame *frame)
{
    struct jit_match match;
    if (!jit_log_find(&dump->log, address, time, &match))
        return false;
    *frame = match.frame;
    return true;
}

static void put(byte_vec *file, const uint64_t *words, size_t count)
{
    if (vec_append(file, (const uint8_t *)words, count * sizeof *words))
        abort();
}

static uint64_t pair(uint32_t first, uint32_t second)
{
    uint64_t word;
    memcpy(&word, (uint32_t[]){first, second}, sizeof word);
    return word;
}

static uint64_t short_text(const char *text)
{
    uint64_t word = 0;
    memcpy(&word, text, strlen(text));
    return word;
}

#define PUT_RECORD(file, kind, time, ...)                                                          \
    put(file, (uint64_t[]){pair(kind, 16 + sizeof((uint64_t[]){__VA_ARGS__})), time, __VA_ARGS__}, \
        2 + COUNT_OF(((uint64_t[]){__VA_ARGS__})))

/* "old" is loaded with lines, and moved; then "new" takes its place. */
static byte_vec example(void)
{
    byte_vec file = {0};
    put(&file, (uint64_t[]){pair(0x4a695444, 1), pair(40, 62), 0, 0, 0}, 5);
    PUT_RECORD(&file, LINES, 10, CODE, 2, CODE, pair(3, 0), short_text("main.js"), CODE + 8,
               pair(4, 0), short_text("main.js"));
    PUT_RECORD(&file, LOAD, 10, 0, CODE, CODE, CODE_SIZE, 1, short_text("old"));
    PUT_RECORD(&file, MOVE, 20, 0, ELSEWHERE, CODE, ELSEWHERE, CODE_SIZE, 1);
    PUT_RECORD(&file, LOAD, 30, 0, CODE, CODE, CODE_SIZE, 2, short_text("new"));
    return file;
}

Test(jitdump, code_is_named_by_load_time_however_the_reads_are_split)
{
    SCOPED_MEMORY byte_vec file = example();
    for (size_t first = 0; first <= file.count; first++) {
        SCOPED(jitdump_free) struct jitdump dump = {0};
        struct source_frame frame;
        cr_assert_null(jitdump_read(&dump, (struct bytes){file.items, first}));
        cr_assert_null(jitdump_read(
            &dump, (struct bytes){file.items + dump.consumed, file.count - dump.consumed}));
        cr_assert(find_frame(&dump, CODE + 9, 15, &frame) && equal(frame.name, "old"));
        cr_assert_eq(frame.line, 4);
        cr_assert(find_frame(&dump, ELSEWHERE + 1, 25, &frame) && frame.line == 3);
        cr_assert(find_frame(&dump, CODE + 9, 35, &frame) && equal(frame.name, "new"));
        cr_assert(!find_frame(&dump, CODE + CODE_SIZE, 35, &frame) && !dump.problem);
    }
}

static void expect_place(struct jitdump *dump, uint64_t address, uint64_t time,
                         const char *expected)
{
    struct source_frame frame;
    char found[40] = "";
    if (find_frame(dump, address, time, &frame))
        snprintf(found, sizeof found, "%s %s:%u", frame.name, frame.file, frame.line);
    cr_expect_str_eq(found, expected, "'%s', not '%s'", found, expected);
}

Test(jitdump, lines_attach_to_the_next_load_at_their_address_for_each_runtime)
{
    enum { V8 = 0x1000, JAVA = 0x2000, BARE = 0x3000, LATE = 0x4000, ELF_HEADER = 64, CLOSE = 3 };
    SCOPED_MEMORY byte_vec file = {0};
    put(&file, (uint64_t[]){pair(0x4a695444, 1), pair(48, 62), 0, 0, 0, 0}, 6);
    PUT_RECORD(&file, LINES, 1, V8, 1, V8, pair(99, 0), short_text("lost.js"));
    PUT_RECORD(&file, LINES, 1, V8, 3, V8 + ELF_HEADER + 16, pair(5, 0), short_text("more.js"),
               V8 + ELF_HEADER + 4, pair(3, 0), short_text("main.js"), V8 + ELF_HEADER + 8,
               pair(4, 0), short_text("\xff"));
    PUT_RECORD(&file, LOAD, 1, 0, 0, BARE, 128, 1, short_text("bare"));
    PUT_RECORD(&file, LOAD, 1, 0, 0, V8, 128, 2, short_text("script"));
    PUT_RECORD(&file, CLOSE, 1, 0);
    PUT_RECORD(&file, LINES, 1, JAVA, 1, JAVA + ELF_HEADER, pair(7, 0), short_text("Ab.java"));
    PUT_RECORD(&file, LOAD, 1, 0, 0, JAVA, 128, 3, short_text("method"));
    PUT_RECORD(&file, LOAD, 50, 0, 0, JAVA, 8, 4, short_text("again"));
    PUT_RECORD(&file, LOAD, 20, 0, 0, LATE, 128, 5, short_text("first"));
    PUT_RECORD(&file, LOAD, 30, 0, 0, LATE + 8, 8, 6, short_text("second"));
    PUT_RECORD(&file, MOVE, 40, 0, 0, BARE, LATE, 128, 1);
    PUT_RECORD(&file, MOVE, 40, 0, 0, ELSEWHERE, CODE, 128, 9);
    SCOPED(jitdump_free) struct jitdump dump = {0}, other = {0};
    assert_ok(jitdump_read(&dump, bytes_of(&file)));
    cr_expect(!dump.problem && dump.consumed == file.count && dump.latest_time == 50);
    expect_place(&dump, V8 + 3, 1, "script main.js:0");
    expect_place(&dump, V8 + 4, 1, "script main.js:3");
    expect_place(&dump, V8 + 15, 1, "script main.js:4");
    expect_place(&dump, V8 + 16, 1, "script more.js:5");
    expect_place(&dump, BARE, 1, "bare :0");
    expect_place(&dump, JAVA, 1, "method Ab.java:0");
    expect_place(&dump, JAVA + ELF_HEADER, 50, "method Ab.java:7");
    expect_place(&dump, JAVA, 50, "again :0");
    expect_place(&dump, LATE + 8, 10, "first :0");
    expect_place(&dump, LATE + 8, 29, "first :0");
    expect_place(&dump, LATE + 8, 30, "second :0");
    expect_place(&dump, LATE + 16, 39, "first :0");
    expect_place(&dump, LATE + 8, 40, "bare :0");
    expect_place(&dump, CODE, 40, "");

    file.items[0]++;
    assert_ok(jitdump_read(&other, bytes_of(&file)));
    cr_expect_str_eq(other.problem, "is not a jitdump file");
}

/* A line record and a load, as V8 writes them. Line N + 1 is at offset N, with the Nth name. */
static void put_v8_code(byte_vec *file, uint64_t start, const char *name, struct bytes names,
                        size_t count)
{
    enum { ELF_HEADER = 64 };
    static const uint8_t zeros[8];
    size_t width = names.size / count, size = 32 + count * (16 + width), padding = -size % 8;
    put(file, (uint64_t[]){pair(LINES, (uint32_t)(size + padding)), 1, start, count}, 4);
    for (uint32_t i = 0; i < count; i++) {
        put(file, (uint64_t[]){start + ELF_HEADER + i, pair(i + 1, 1)}, 2);
        assert_ok(vec_append(file, names.data + i * width, width));
    }
    assert_ok(vec_append(file, zeros, padding));
    uint32_t load_size = 56 + (uint32_t)strlen(name) + 1;
    put(file, (uint64_t[]){pair(LOAD, load_size), 1, 0, start, start, CODE_SIZE, 1}, 7);
    assert_ok(vec_append(file, (const uint8_t *)name, strlen(name) + 1));
}

#define NAMES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal)})
#define FREED "\xff\xd9N/\x05\0\0\0\x52.js" /* as long as "/my app/a.js" */

Test(jitdump, file_names_that_v8_read_from_freed_memory_become_the_script)
{
    SCOPED_MEMORY byte_vec file = {0};
    put(&file, (uint64_t[]){pair(0x4a695444, 1), pair(40, 62), 0, 0, 0}, 5);
    put_v8_code(&file, 0x1000, "get x /my app/a.js:1:2", NAMES(FREED "\0" FREED "\0" FREED), 3);
    put_v8_code(&file, 0x2000, "get x /my app/a.js:1:2", NAMES(FREED), 1);
    put_v8_code(&file, 0x3000, "f /a.js:1:2", NAMES("/a.js\0/b.js"), 2);
    put_v8_code(&file, 0x4000, "f file:///a%20b.mjs:1:2", NAMES("file:///a%20b.mjs"), 1);
    put_v8_code(&file, 0x5000, "no script", NAMES(FREED "\0" FREED), 2);
    SCOPED(jitdump_free) struct jitdump dump = {0};
    assert_ok(jitdump_read(&dump, bytes_of(&file)));
    cr_expect(!dump.problem && dump.consumed == file.count);
    expect_place(&dump, 0x1000, 1, "get x /my app/a.js:1:2 /my app/a.js:1");
    expect_place(&dump, 0x1002, 1, "get x /my app/a.js:1:2 /my app/a.js:3");
    expect_place(&dump, 0x2000, 1, "get x /my app/a.js:1:2 /my app/a.js:1");
    expect_place(&dump, 0x3001, 1, "f /a.js:1:2 /b.js:2");
    expect_place(&dump, 0x4000, 1, "f file:///a%20b.mjs:1:2 /a b.mjs:1");
    expect_place(&dump, 0x5001, 1, "no script :0");
}

Test(jitdump, lines_that_v8_gives_by_bytecode_offset_are_dropped)
{
    SCOPED_MEMORY byte_vec file = {0};
    put(&file, (uint64_t[]){pair(0x4a695444, 1), pair(40, 62), 0, 0, 0}, 5);
    put_v8_code(&file, 0x1000, "JS:^f /a.js:1:2", NAMES("/a.js"), 1);
    put_v8_code(&file, 0x2000, "JS:*f /a.js:1:2", NAMES("/a.js"), 1);
    SCOPED(jitdump_free) struct jitdump dump = {0};
    assert_ok(jitdump_read(&dump, bytes_of(&file)));
    expect_place(&dump, 0x1000, 1, "JS:^f /a.js:1:2 :0");
    expect_place(&dump, 0x2000, 1, "JS:*f /a.js:1:2 /a.js:1");
}

Test(jitdump, a_file_in_the_other_byte_order_is_read_in_two_parts)
{
    const uint32_t header[] = {0x4a695444, 1, 40, 0, 0, 0, 0, 0, 0, 0}, prefix[] = {LOAD, 64};
    const uint64_t body[] = {1, 0, 0, CODE, CODE_SIZE, 1};
    SCOPED_MEMORY byte_vec file = {0};
    for (size_t i = 0; i < COUNT_OF(header); i += 2)
        put(&file, (uint64_t[]){pair(bswap_32(header[i]), bswap_32(header[i + 1]))}, 1);
    put(&file, (uint64_t[]){pair(bswap_32(prefix[0]), bswap_32(prefix[1]))}, 1);
    for (size_t i = 0; i < COUNT_OF(body); i++)
        put(&file, (uint64_t[]){bswap_64(body[i])}, 1);
    put(&file, (uint64_t[]){short_text("swapped")}, 1);
    for (size_t first = sizeof header; first <= file.count; first += 64) {
        SCOPED(jitdump_free) struct jitdump dump = {0};
        assert_ok(jitdump_read(&dump, (struct bytes){file.items, first}));
        assert_ok(jitdump_read(&dump, (struct bytes){file.items + first, file.count - first}));
        expect_place(&dump, CODE, 1, "swapped :0");
    }
}

Test(jitdump, damage_is_never_read_past_the_end)
{
    struct random random = {1};
    size_t noticed = 0;
    for (int trial = 0; trial < 5000; trial++) {
        SCOPED_MEMORY byte_vec file = example();
        SCOPED(jitdump_free) struct jitdump dump = {0};
        file.items[random_next(&random) % file.count] = (uint8_t)random_next(&random);
        cr_assert_null(jitdump_read(&dump, bytes_of(&file)));
        cr_assert(dump.consumed <= file.count || dump.problem);
        find_frame(&dump, CODE + 9, 15, &(struct source_frame){0});
        noticed += dump.problem != NULL;
    }
    cr_assert_gt(noticed, 100);
}

Test(jitdump, code_that_is_replaced_hours_later_gets_its_new_name)
{
    const uint64_t early = NS_PER_S, late = early + (NS_PER_S << 14);
    SCOPED_MEMORY byte_vec file = {0};
    put(&file, (uint64_t[]){pair(0x4a695444, 1), pair(40, 62), 0, 0, 0}, 5);
    PUT_RECORD(&file, LOAD, early, 0, CODE, CODE, CODE_SIZE, 1, short_text("old"));
    PUT_RECORD(&file, LOAD, late, 0, CODE, CODE, CODE_SIZE, 2, short_text("new"));
    char path[] = P_tmpdir "/jit-XXXXXX.dump";
    SCOPED_FD fd = mkstemps(path, strlen(".dump"));
    cr_assert_eq(write(fd, file.items, file.count), file.count);

    struct search_paths paths = {0};
    SCOPED(trace_release) struct trace *trace = NULL;
    SCOPED_PROFILE *profile = NULL;
    uint32_t metric;
    assert_ok(trace_new(&(struct origin){.host = system_host(), .paths = &paths}, &trace));
    assert_ok(trace_add_metric(trace, (sp_metric){"cpu", "nanoseconds"}, ROLE_PLAIN, &metric));
    struct sample_event sample = {.count = 1, .weight = 1, .metric = metric};
    const struct event events[] = {
        {EVENT_MAP, 1, 1, early, event_text(path), .map = {ELSEWHERE, CODE_SIZE}},
        {EVENT_MAP, 1, 1, early, event_text("//anon"), .map = {CODE, CODE_SIZE, CODE}},
        {EVENT_SAMPLE, 1, 1, early + 1, .capture.ip = CODE, .sample = sample},
        {EVENT_SAMPLE, 1, 1, late + 1, .capture.ip = CODE, .sample = sample},
    };
    for (size_t i = 0; i < COUNT_OF(events); i++)
        assert_ok(trace_apply(trace, &events[i]));
    unlink(path);
    assert_ok(profile_begin(&profile));
    assert_ok(trace_write(trace, profile, "run"));
    SCOPED_MEMORY char *dump = dump_profile(profile);
    cr_assert(strstr(dump, "old") && strstr(dump, "new"), "%s", dump);
}
