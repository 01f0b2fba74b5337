/* The queries, on small profiles whose answers can be worked out by hand. */
#include "sketch.h"

#include "libsample/analysis/diff/compare.h"
#include "libsample/analysis/diff/line_changes.h"
#include "libsample/analysis/quality/blind_spots.h"
#include "libsample/analysis/report/callers.h"
#include "libsample/analysis/report/flat.h"
#include "libsample/analysis/report/info.h"
#include "libsample/analysis/report/labels.h"
#include "libsample/analysis/report/outline.h"
#include "libsample/analysis/report/traces.h"
#include "libsample/analysis/source/annotation.h"
#include "libsample/analysis/source/listing.h"

#include <math.h>

#define AT(number) " file=a.c line=" #number

/* 1,000 samples, and `extra` more in line 40. */
static sp_profile *example(int64_t extra)
{
    return sketch_profile(&(struct sketch){{
        {"main" AT(2) ";walk" AT(11) ";walk" AT(10), MS(500), "tid=1 comm=prog"},
        {"main" AT(2) ";walk" AT(40), MS(100 + extra), "tid=1 comm=sh"},
        {"main" AT(2) ";walk" AT(11) ";hash" AT(50), MS(200), "tid=2 comm=worker"},
        {"[truncated];hash" AT(50), MS(196), "tid=2 comm=worker"},
        {"main" AT(3) ";tiny" AT(60), MS(4), "tid=3 comm=timer"},
    }});
}

static void open_view(struct view *view, const sp_profile *profile, struct filters filters)
{
    assert_ok(view_open(view, profile, &(struct view_options){{.metric = "samples"}, filters}));
}

#define EXAMPLE_VIEW(...)                     \
    SCOPED_PROFILE *profile = example(0);     \
    SCOPED(view_free) struct view view = {0}; \
    open_view(&view, profile, (struct filters){__VA_ARGS__})

static const char *name_of(const struct view *view, uint32_t row)
{
    return view->stacks.rows.items[row].name;
}

Test(filters, modify_neither_the_profile_nor_other_views)
{
    static const struct filters filters[] = {{.hide = "^f$"},
                                             {.show = "main"},
                                             {.focus = "g"},
                                             {.mine = true},
                                             {.tag_ignore = "size=1"}};
    for (uint64_t seed = 0; seed < 50; seed++) {
        SCOPED_PROFILE *profile = NULL;
        SCOPED(view_free) struct view whole = {0};
        SCOPED(flat_free) struct flat flat = {0};
        assert_ok(random_profile(seed, &profile));
        SCOPED_MEMORY char *before = dump_profile(profile);
        open_view(&whole, profile, (struct filters){0});
        for (size_t i = 0; i < COUNT_OF(filters); i++) {
            SCOPED(view_free) struct view view = {0};
            open_view(&view, profile, filters[i]);
        }
        SCOPED_MEMORY char *after = dump_profile(profile);
        cr_assert_str_eq(before, after);
        assert_ok(flat_query_without(&whole.stacks, NULL, false, 1, &flat));
        cr_assert_eq(flat.rows.items[0].self + flat.unlisted_self, whole.unfiltered_total);
    }
}

Test(filters, sum_the_samples_that_hiding_makes_equal)
{
    SCOPED_PROFILE *profile = example(0);
    SCOPED(view_free) struct view view = {0};
    sketch_add(profile,
               (struct sketched_sample){"main" AT(2) ";walk" AT(12), MS(7), "tid=1 comm=prog"},
               NULL, 0);
    open_view(&view, profile, (struct filters){.hide = "walk"});
    cr_assert_eq(view.stacks.sample_count, 5);
    cr_assert_eq(stacks_sample(&view.stacks, 0).values[0], 507);
    cr_assert_eq(sp_profile_sample(profile, 0).values[0], 500);
}

Test(filters, leave_the_unfiltered_blind_spots_measurable)
{
    EXAMPLE_VIEW(.focus = "^main$");
    SCOPED(blind_spots_free) struct blind_spots filtered = {0};
    SCOPED(blind_spots_free) struct blind_spots all = {0};
    struct stacks whole;
    assert_ok(stacks_measure(view.stacks.profile, "samples", &whole));
    assert_ok(blind_spots_find(&view.stacks, &filtered));
    assert_ok(blind_spots_find(&whole, &all));
    cr_assert(view.stacks.total == 804 && filtered.truncated == 0 && all.truncated == 196);
}

Test(flat, accounts_for_the_rows_past_its_limit)
{
    EXAMPLE_VIEW();
    SCOPED(flat_free) struct flat flat = {0};
    assert_ok(flat_query_without(&view.stacks, NULL, true, 2, &flat));
    cr_assert_str_eq(name_of(&view, flat.rows.items[1].row), "walk");
    cr_assert(flat.rows.items[1].self == 600 && flat.rows.items[1].inclusive == 800);
    cr_assert_float_eq(flat.rows.items[1].self_error, 196 * sqrt(0.6 * 0.4 / 1000), 0.05);
    cr_assert(flat.rows.count == 2 && flat.unlisted == 3 && flat.unlisted_self == 400);
}

Test(callers, have_a_recursive_call_on_both_sides)
{
    EXAMPLE_VIEW();
    SCOPED(callers_free) struct callers callers = {0};
    SCOPED_TEXT seen = {0};
    assert_ok(callers_query(&view.stacks, "walk|hash", 1, &callers));
    vec_each (neighbour, &callers.functions.items[0].neighbours)
        text_printf(&seen, "%c%s=%" PRId64 " ", neighbour->is_caller ? '<' : '>',
                    name_of(&view, neighbour->row), neighbour->edge->value);
    cr_assert_str_eq(text_string(&seen), "<main=800 <walk=500 >walk=500 >hash=200 ");
    cr_assert_eq(callers.unlisted, 1);
}

Test(callers, of_one_row_include_its_edges_and_lines_only)
{
    EXAMPLE_VIEW();
    SCOPED_MEMORY edge_vec edges = {0};
    SCOPED_MEMORY line_total_vec lines = {0};
    SCOPED_TEXT seen = {0};
    uint32_t walk = 0;
    while (!equal(name_of(&view, walk), "walk"))
        walk++;
    assert_ok(edges_build_for(&view.stacks, walk, &edges, &(bool){false}));
    assert_ok(totals_by_line_of(&view.stacks, walk, &lines));
    vec_each (edge, &edges)
        text_printf(&seen, "%s>%s=%" PRId64 " ", name_of(&view, edge->caller),
                    name_of(&view, edge->callee), edge->value);
    vec_each (line, &lines)
        text_printf(&seen, "%" PRId64 "=%" PRId64 " ", line->line, line->total.inclusive);
    cr_assert_str_eq(text_string(&seen),
                     "main>walk=800 walk>walk=500 walk>hash=200 10=500 11=700 40=100 ");
}

Test(outline, does_not_count_a_pruned_branch_as_a_fork)
{
    EXAMPLE_VIEW();
    SCOPED(outline_free) struct outline outline = {0};
    SCOPED_TEXT seen = {0};
    assert_ok(outline_query(&view.stacks,
                            (struct outline_request){.limit = 60, .is_overview = true}, &outline));
    vec_each (chain, &outline.chains)
        for (uint32_t i = 0; i < chain->calls.length; i++) {
            struct outline_row node = outline_row_at(chain, i);
            text_printf(&seen, "%u%s%s ", node.depth, node.is_branch ? "+" : "",
                        name_of(&view, node.row));
        }
    cr_assert_str_eq(text_string(&seen), "0main 1walk 2+walk 2+hash 0[truncated] 1hash ");
    cr_assert(outline.is_pruned);
}

Test(outline, counts_the_same_forks_whatever_their_sign)
{
    static const int64_t cases[][3] = {{50, 30, 20}, {-50, -30, -20}, {-80, 30, -20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){{
            {"main;a;b;x", MS(cases[i][0]), NULL},
            {"main;a;b;y", MS(cases[i][1]), NULL},
            {"main;a;b;z", MS(cases[i][2]), NULL},
        }});
        SCOPED(view_free) struct view view = {0};
        SCOPED(outline_free) struct outline outline = {0};
        open_view(&view, profile, (struct filters){0});
        /* The limit allows three forks: main, x and y. */
        assert_ok(outline_query(
            &view.stacks, (struct outline_request){.limit = 9, .is_overview = true}, &outline));
        cr_expect_eq(outline.threshold, 30, "case %zu", i);
    }
}

Test(traces, are_drawn_by_weight)
{
    EXAMPLE_VIEW();
    struct random random = {1};
    int heaviest = 0;
    for (int i = 0; i < 1000; i++) {
        SCOPED(traces_free) struct traces traces = {0};
        assert_ok(traces_query(&view.stacks, &random, 1, &traces));
        heaviest += traces.stacks.items[0].value == 500;
    }
    cr_assert(heaviest > 450 && heaviest < 550, "%d of 1000", heaviest);
}

Test(labels, use_the_costliest_thread_name_within_the_filters)
{
    EXAMPLE_VIEW(.tag_ignore = "comm=prog");
    SCOPED(label_groups_free) struct label_groups groups = {0};
    SCOPED(label_groups_free) struct label_groups none = {0};
    assert_ok(labels_query(&view.stacks, "thread", &groups));
    cr_assert(groups.rows.count == 3 && groups.has_names && groups.rows.items[0].total == 396);
    cr_assert_str_eq(groups.rows.items[1].value, "1");
    cr_assert_str_eq(groups.rows.items[1].name, "sh");
    assert_fails(labels_query(&view.stacks, "lock", &none), "the labels are: tid, comm");
}

Test(info, totals_every_metric_within_the_filters)
{
    EXAMPLE_VIEW(.focus = "hash");
    SCOPED(info_free) struct info info = {0};
    SCOPED_TEXT seen = {0};
    assert_ok(info_query(&view, (struct info_limits){3, 3}, &info));
    vec_each (row, &info.rows)
        if (equal(row->key, "metric"))
            text_printf(&seen, "%s; ", row->value);
    cr_assert_str_eq(text_string(&seen), "samples: 396 (shown); cpu: 396 ms; ");
}

Test(annotation, elides_a_long_gap_without_samples)
{
    EXAMPLE_VIEW();
    SCOPED_TEXT file = {0};
    SCOPED_TEXT seen = {0};
    for (int i = 0; i < 41; i++)
        text_add(&file, "work();\n");
    assert_ok(sp_profile_add_source(profile, &(sp_source){"a.c", 1, text_string(&file)}));
    SCOPED(sources_free)
    struct sources sources = {.profile = profile, .paths = &(struct source_paths){.sysroot = NULL}};
    SCOPED(annotation_free) struct annotation annotation = {0};
    SCOPED(listing_free) struct listing listing = {0};
    assert_ok(annotation_query(&view.stacks,
                               (struct annotation_request){.limit = 5, .is_overview = true},
                               &view.warnings, &annotation));
    cr_assert_eq(annotation.functions.count, 2);
    const struct annotated_function *walk = annotation.functions.items;
    const struct line_total *next = walk->first;
    assert_ok(
        listing_query(&sources, &view.stacks.rows.items[walk->row], &next, walk->end, &listing));
    vec_each (line, &listing.rows)
        text_printf(&seen, line->is_gap ? "... " : line->total ? "%d* " : "%d ", (int)line->number);
    cr_assert_str_eq(text_string(&seen), "7 8 9 10* 11* 12 13 14 ... 37 38 39 40* 41 ");
    cr_assert_eq(next, walk->end);
}

Test(changes, are_found_by_line_and_by_function_in_either_order)
{
    SCOPED_PROFILE *base = example(0);
    SCOPED_PROFILE *new = example(500);
    SCOPED(comparison_free) struct comparison comparison = {0};
    SCOPED_WARNINGS warnings = {0};
    SCOPED(line_changes_free) struct line_changes lines = {0};
    SCOPED(function_changes_free) struct function_changes functions = {0};
    assert_ok(comparison_open(&comparison, (profile_vec[]){{&base, 1}, {&new, 1}},
                              &(struct view_options){0}, &warnings));
    assert_ok(changes_by_line(&comparison, "walk", &(struct source_paths){0}, &warnings, &lines));
    cr_assert_eq(lines.match.lines.count, 3);
    for (size_t i = 0; i < lines.match.lines.count; i++)
        cr_assert_eq(lines.changes.items[i].verdict == VERDICT_INCREASE,
                     lines.match.lines.items[i].lines[NEW] == 40);
    assert_ok(changes_by_function(&comparison, COST_SELF, &functions));
    cr_assert_eq(functions.significant_count, 1);
    cr_assert_str_eq(comparison.functions.items[functions.order.items[0]].row.name, "walk");
}

static sp_error *run_queries(void *profile)
{
    SCOPED(view_free) struct view view = {0};
    SCOPED(flat_free) struct flat flat = {0};
    SCOPED(callers_free) struct callers callers = {0};
    SCOPED(outline_free) struct outline outline = {0};
    SCOPED(traces_free) struct traces traces = {0};
    SCOPED(label_groups_free) struct label_groups groups = {0};
    SCOPED(info_free) struct info info = {0};
    SCOPED(annotation_free) struct annotation annotation = {0};
    TRY(view_open(&view, profile, &(struct view_options){.filters.hide = "tiny"}));
    TRY(flat_query_without(&view.stacks, NULL, false, 9, &flat));
    TRY(callers_query(&view.stacks, "walk", 9, &callers));
    TRY(outline_query(&view.stacks, (struct outline_request){.limit = 9}, &outline));
    TRY(traces_query(&view.stacks, NULL, 9, &traces));
    TRY(labels_query(&view.stacks, "comm", &groups));
    TRY(info_query(&view, (struct info_limits){3, 3}, &info));
    TRY(annotation_query(&view.stacks, (struct annotation_request){.limit = 9}, &view.warnings,
                         &annotation));
    cr_assert(flat.rows.count == 4 && traces.stacks.count == 5 && groups.rows.count == 4);
    return NULL;
}

Test(queries, survive_each_failed_allocation)
{
    SCOPED_PROFILE *profile = example(0);
    fail_each_allocation(run_queries, profile);
}
