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

Test(advice, is_not_doubled_on_a_warning_that_was_stored_with_it)
{
    SCOPED_TEXT first = {0};
    SCOPED_TEXT second = {0};
    const char *once = advised_warning(&first, &(struct warning){"kernel", "unseen"});
    cr_assert_str_neq(once, "unseen");
    cr_assert_str_eq(advised_warning(&second, &(struct warning){"kernel", once}), once);
}

Test(advice, tells_like_warnings_of_two_filters_apart)
{
    SCOPED_WARNINGS warnings = {0};
    SCOPED_TEXT text = {0};
    assert_ok(warn_because(&warnings, "no-match", "focus", "none"));
    assert_ok(warn_because(&warnings, "no-match", "focus", "none"));
    assert_ok(warn_because(&warnings, "no-match", "hide", "none"));
    cr_assert_eq(warnings.list.count, 2);
    cr_assert_str_eq(advised_warning(&text, &warnings.list.items[1]), "--hide: none");
}
