/* Errors, containers, and reading input. */
#include "support.h"

#include "libsample/base/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

Test(errors, keep_their_kind_and_errno_and_the_first_of_two_wins)
{
    errno = ENOENT;
    sp_error *missing = error_context(error_system("open %d", 1), "outer");
    cr_expect(errno == ENOENT && sp_error_kind_of(missing) == SP_ERROR_SYSTEM);
    errno = ENOMEM;
    sp_error *memory = error_system("map");
    cr_expect_eq(sp_error_kind_of(memory), SP_ERROR_MEMORY);
    assert_fails(error_first(missing, error_first(NULL, memory)), "outer: open 1: No such file");
    assert_fails(error_first(NULL, error_format("second")), "second");
}

#define CURSOR(literal, big_endian) \
    cursor_over((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1}, big_endian)

Test(cursor, reads_maximum_length_numbers_and_fails_on_truncated_ones)
{
    struct cursor in = CURSOR("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                              "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f\x80\x7f\x3f\x80",
                              false);
    cr_expect(cursor_varint(&in) == UINT64_MAX);
    cr_expect(cursor_sleb128(&in) == INT64_MIN);
    cr_expect(cursor_sleb128(&in) == -128);
    cr_expect(cursor_sleb128(&in) == 63 && !in.failed);
    cr_expect(cursor_varint(&in) == 0 && in.failed);
}

Test(cursor, a_split_cursor_inherits_byte_order_and_failure)
{
    struct cursor in = CURSOR("\1\2\3a\0b", true), part = cursor_split(&in, 3);
    cr_expect(cursor_uint(&part, 3) == 0x010203 && !part.failed);
    cr_expect(equal(cursor_string(&in), "a") && !in.failed);
    struct cursor unended = in, overflowing = in;
    cr_expect(equal(cursor_string(&unended), "") && unended.failed);
    cursor_take_array(&overflowing, UINT64_C(1) << 62, 4);
    cr_expect(overflowing.failed && cursor_split(&in, 2).failed);
}

Test(containers, arena_copies_are_aligned_terminated_and_disjoint)
{
    enum { COUNT = 300, STEP = 37 };
    static char filler[COUNT * STEP];
    SCOPED(arena_free) struct arena arena = {0};
    const char *copies[COUNT];
    memset(filler, 'x', sizeof filler);
    for (int round = 0; round < 2; round++, arena_reset(&arena)) {
        for (size_t i = 0; i < COUNT; i++)
            copies[i] = i % 2 ? arena_copy(&arena, filler, i * STEP)
                              : arena_printf(&arena, "%.*s", (int)(i * STEP), filler);
        size_t sound = 0;
        for (size_t i = 0; i < COUNT; i++)
            sound += (uintptr_t)copies[i] % 8 == 0 && strlen(copies[i]) == i * STEP;
        cr_expect_eq(sound, COUNT);
    }
}

Test(containers, a_vector_extends_with_zeros_and_finds_the_last_item_at_or_below_a_key)
{
    struct item {
        uint64_t other, key;
    };
    SCOPED_VEC(struct item) items = {0};
    assert_ok(vec_append(&items, ((struct item[]){{9, 5}, {8, 7}, {7, 7}, {6, UINT64_MAX}}), 4));
    cr_expect(!vec_floor(&items, key, 4) && vec_floor(&items, key, 6) == &items.items[0]);
    cr_expect(vec_floor(&items, key, 7) == &items.items[2]);
    cr_expect(vec_floor(&items, key, UINT64_MAX) == &items.items[3]);
    items.count = 2;
    assert_ok(vec_extend_to(&items, 3));
    assert_ok(vec_extend_to(&items, 1));
    cr_expect(items.count == 3 && items.items[1].key == 7 && items.items[2].key == 0);
    cr_expect_gt(compare_leading_u64(&(uint64_t){UINT64_C(1) << 63}, &(uint64_t){1}), 0);
}

Test(containers, a_map_replaces_a_value_and_ignores_the_removal_of_an_absent_key)
{
    SCOPED(int_map_free) struct int_map map = {0};
    assert_ok(int_map_put(&map, id_pair(1, 2), 3));
    assert_ok(int_map_put(&map, id_pair(2, 2), 4));
    assert_ok(int_map_put(&map, id_pair(1, 2), 5));
    int_map_remove(&map, 2);
    cr_expect(int_map_get(&map, id_pair(1, 2)) == 5 && int_map_get(&map, id_pair(2, 2)) == 4);
    cr_expect(map.entries.count == 2 && int_map_get(&map, 2) == NO_ID);
}

/* So many keys that some pairs share the 32 bits of hash that a slot holds. */
Test(containers, keys_with_equal_hashes_stay_distinct)
{
    enum { COUNT = 200000 };
    SCOPED(int_map_free) struct int_map map = {0};
    SCOPED(interner_free) struct interner keys = {0};
    size_t right = 0;
    for (uint64_t key = 0; key < COUNT; key++) {
        uint32_t id;
        right += int_map_get(&map, key) == NO_ID;
        assert_ok(int_map_put(&map, key, key));
        assert_ok(intern(&keys, &key, sizeof key, &id));
    }
    cr_expect(right == COUNT && map.entries.count == COUNT && keys.keys.count == COUNT);
}

enum { SIZE = 100000 };

static sp_error *unpack(const byte_vec *packed, uint64_t limit, size_t expected_size)
{
    SCOPED_MEMORY byte_vec plain = {0};
    TRY(gunzip(bytes_of(packed), limit, &plain));
    cr_expect(plain.count == expected_size && strlen((char *)plain.items) == expected_size);
    return NULL;
}

Test(gzip, unpacks_every_member_up_to_exactly_the_limit_and_verifies_checksums)
{
    static uint8_t plain[SIZE];
    SCOPED_MEMORY byte_vec one = {0};
    SCOPED_MEMORY byte_vec two = {0};
    memset(plain, 'x', SIZE);
    assert_ok(gzip((struct bytes){plain, SIZE}, &one));
    assert_ok(unpack(&one, SIZE, SIZE));
    assert_fails(unpack(&one, SIZE - 1, 0), "more than the limit");
    for (int i = 0; i < 2; i++)
        assert_ok(vec_append(&two, one.items, one.count));
    assert_ok(unpack(&two, 2 * SIZE, 2 * SIZE));
    assert_fails(unpack(&two, 2 * SIZE - 1, 0), "more than the limit");
    one.items[one.count - 8] ^= 1;
    assert_fails(unpack(&one, SIZE, 0), "damaged");
}

Test(input, a_file_replaces_the_buffer_and_may_reach_exactly_the_limit)
{
    SCOPED_FD fd = memfd_create("input", 0);
    SCOPED_MEMORY byte_vec bytes = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    cr_assert_eq(write(fd, "text", 4), 4);
    assert_ok(vec_append(&bytes, "earlier", 7));
    assert_ok(read_regular(path, 4, &bytes));
    cr_expect(bytes.count == 4 && equal((char *)bytes.items, "text"));
    assert_fails(read_regular(path, 3, &bytes), "larger than the limit of 3 bytes");
    assert_fails(read_regular("/dev/null", 3, &bytes), "/dev/null: not a regular file");
    assert_fails(read_regular("/proc/self/missing", 3, &bytes), "missing: No such file");
    cr_expect_eq(open_regular(path, O_NOFOLLOW), -1);
}

Test(input, the_end_of_a_large_file_costs_only_its_own_size)
{
    enum { FILE_SIZE = 64 << 20 };
    SCOPED_FD fd = memfd_create("input", 0);
    SCOPED_MEMORY byte_vec bytes = {0};
    cr_assert_eq(pwrite(fd, "text", 4, FILE_SIZE - 4), 4);
    cr_assert_eq(lseek(fd, -4, SEEK_END), FILE_SIZE - 4);
    assert_ok(input_read_rest(fd, UINT32_MAX, &bytes));
    cr_expect_str_eq((char *)bytes.items, "text");
    cr_expect_lt(bytes.capacity, 64);

    bytes.count = 0;
    cr_assert_eq(lseek(fd, -4, SEEK_END), FILE_SIZE - 4);
    assert_ok(input_read_rest(fd, 4, &bytes));
}

static sp_error *read_four_bytes_from_a_pipe(uint64_t limit)
{
    SCOPED_MEMORY byte_vec bytes = {0};
    int ends[2];
    cr_assert(pipe(ends) == 0 && write(ends[1], "text", 4) == 4 && close(ends[1]) == 0);
    SCOPED_FD reader = ends[0];
    TRY(input_fill(reader, &bytes, 1));
    TRY(input_read_rest(reader, limit, &bytes));
    cr_expect_str_eq((char *)bytes.items, "text");
    return NULL;
}

Test(input, a_pipe_has_the_same_limit)
{
    assert_ok(read_four_bytes_from_a_pipe(4));
    assert_fails(read_four_bytes_from_a_pipe(3), "larger than the limit");
}
