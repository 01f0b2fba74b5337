#include "support.h"

#include "tools/common/advice.h"

Test(advice, follows_an_errors_code_through_its_context)
{
    SCOPED_TEXT text = {0};
    sp_error *coded = error_context(error_coded("too-deep", error_limit("deep")), "a.pb"),
             *plain = error_limit("the limit of 3 frames");
    cr_assert_str_eq(advised_error(&text, coded), "a.pb: deep; --max-depth raises it");
    cr_assert_str_eq(advised_error(&text, plain), "the limit of 3 frames");
    sp_error_free(coded);
    sp_error_free(plain);
}

Test(advice, follows_each_clause_but_is_left_out_of_the_brief_form)
{
    SCOPED_TEXT text = {0};
    const struct clause clauses[] = {{"a", "this-rate", 500}, {"b", NULL}, {"c", "as-root"}};
    struct warning warning = {"kernel", "m", "tagfocus", .clauses = clauses, .clause_count = 3};
    cr_expect_str_eq(advised_warning(&text, &warning),
                     "--tagfocus: m: a (sprec -F 500 shows more of it); b; c (record as root to "
                     "see that); sprep --info lists the labels");
    cr_expect_str_eq(brief_warning(&text, &warning), "--tagfocus: m: a (+2 more)");
}

Test(advice, names_the_filter_of_otherwise_equal_warnings)
{
    SCOPED_WARNINGS warnings = {0};
    SCOPED_TEXT text = {0};
    assert_ok(warn_because(&warnings, "no-match", "focus", "none"));
    assert_ok(warn_because(&warnings, "no-match", "focus", "none"));
    assert_ok(warn_because(&warnings, "no-match", "hide", "none"));
    cr_assert_eq(warnings.list.count, 2);
    cr_assert_str_eq(advised_warning(&text, &warnings.list.items[1]), "--hide: none");
}
