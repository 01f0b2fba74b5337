#include "support.h"

#include "libsample/base/escape.h"
#include "libsample/base/keyed.h"
#include "libsample/base/lines.h"
#include "libsample/base/path.h"
#include "libsample/binary/symbols/demangle.h"

Test(cursor, reads_either_byte_order_and_stays_failed)
{
    struct bytes bytes = {(const uint8_t *)"\x01\x02\xff\xfe\x7e", 5};
    struct cursor little = cursor_over(bytes, false), big = cursor_over(bytes, true);
    cr_assert(cursor_u16(&little) == 0x0201 && cursor_u16(&big) == 0x0102);
    cr_assert(cursor_int(&big, 2) == -2);
    cr_assert(cursor_sleb128(&big) == -2 && !big.failed);
    cr_assert(cursor_u32(&little) == 0 && little.failed);
    cr_assert(cursor_u8(&little) == 0 && little.failed);
}

static void assert_escaped(const char *name, enum escape kind, const char *expected)
{
    SCOPED_TEXT text = {0};
    text_add_escaped(&text, name, kind);
    cr_assert_str_eq(text_string(&text), expected);
}

Test(escape, special_characters_in_names_are_made_inert)
{
    assert_escaped("\x1b[2J\xff\xc3\xa9\xc2\x9b", ESCAPE_PLAIN, "\\x1b[2J\\xff\xc3\xa9\\xc2\\x9b");
    assert_escaped("a\"\\\n\xff", ESCAPE_JSON, "\"a\\\"\\\\\\u000a\\\\xff\"");
    assert_escaped("</script>", ESCAPE_SCRIPT, "\"\\u003c/script\\u003e\"");
    assert_escaped("=1+1", ESCAPE_CSV, "'=1+1");
    assert_escaped("f(a, \"b\")", ESCAPE_CSV, "\"f(a, \"\"b\"\")\"");
    assert_escaped("<a b='&'>", ESCAPE_XML, "&#60;a b=&#39;&#38;&#39;&#62;");
    assert_escaped("a|*b*", ESCAPE_MARKDOWN, "a\\|\\*b\\*");
}

static void assert_decoded(struct bytes raw, const char *expected)
{
    SCOPED_MEMORY byte_vec text = {0};
    assert_ok(copy_text(raw, &text));
    cr_assert_str_eq((char *)text.items, expected);
    cr_assert_eq(text.count, strlen(expected));
}

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

Test(text, utf16_with_a_bom_is_read_in_either_byte_order)
{
    assert_decoded(BYTES("\xff\xfem\0\xac\x20\x3d\xd8\x25\xdd"), "m\u20ac\U0001f525");
    assert_decoded(BYTES("\xfe\xff\0m\x20\xac\xd8\x3d\xdd\x25"), "m\u20ac\U0001f525");
    assert_decoded(BYTES("\xff\xfe"), "");
}

Test(text, utf16_without_a_bom_is_left_unchanged)
{
    SCOPED_MEMORY byte_vec text = {0};
    assert_ok(copy_text(BYTES("m\0n\0o\0p\0"), &text));
    cr_assert(text.count == 8 && memcmp(text.items, "m\0n\0o\0p\0", 8) == 0);
}

Test(text, a_partial_utf16_character_is_an_error_except_at_the_end)
{
    SCOPED_MEMORY byte_vec text = {0};
    assert_fails(copy_text(BYTES("\xff\xfem\0\x3d\xd8n\0"), &text), "invalid UTF-16 at byte 4");
    assert_decoded(BYTES("\xff\xfem\0\x3d\xd8\x25"), "m");
}

Test(path, normalizing_removes_dot_components)
{
    char normal[PATH_MAX];
    cr_assert_str_eq(path_normalize("/nowhere/./a//b/../c.h", normal), "/nowhere/a/c.h");
    cr_assert_str_eq(path_normalize("./csu/../../x/./y.c", normal), "../x/y.c");
}

Test(demangle, clones_count_as_their_function)
{
    SCOPED(arena_free) struct arena arena = {0};
    static const char *const cases[][2] = {
        {"f.cold", "f"},
        {"f.isra.0.part.12", "f"},
        {"f.constprop.0.cold.1", "f"},
        {"f.llvm.123456", "f"},
        {"main.partition", "main.partition"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_Z1fi@plt", "f(int)@plt"},
        {"_Z4workILi1EEvd.cold", "work<1>(double)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_Znonsense", "_Znonsense"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(readable_name(&arena, cases[i][0]), cases[i][1]);
}

Test(keyed, finds_what_was_added_and_not_removed)
{
    enum { KEYS = 300 };
    KEYED(uint32_t) set = {0};
    bool is_there[KEYS] = {0};
    struct random random = {1};
    for (int step = 0; step < 20000; step++) {
        uint32_t key = (uint32_t)(random_next(&random) % KEYS), *item = keyed_find(&set, key);
        if (is_there[key] ? !item || *item != key : item != NULL)
            cr_assert_fail("key %u at step %d", key, step);
        if (item)
            keyed_remove(&set, item);
        else
            assert_ok(keyed_add(&set, key, key));
        is_there[key] = !is_there[key];
    }
    size_t count = 0;
    for (size_t key = 0; key < KEYS; key++)
        count += is_there[key];
    cr_assert_eq(set.count, count);
    keyed_free(&set);
}
