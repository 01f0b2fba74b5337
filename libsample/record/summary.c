/* A recording as a profile: its samples, the time that they missed, and the facts of the run. */
#include "procfs.h"
#include "session.h"

#include "libsample/base/text.h"

#include <math.h>

enum { COSTLY_RATE = 10000 };
#define NOTABLE_WAIT_NS (200 * NS_PER_MS)

struct summary {
    struct session *session;
    sp_profile *profile;
    const char *run;
    int64_t elapsed_ns, user_ns, system_ns;
    int64_t lost;
    int64_t total, kernel; /* of the sampled metric */
};

static sp_error *add_unseen(const struct summary *summary, const char *frame, int64_t amount)
{
    if (amount <= 0)
        return NULL;
    bool wall = summary->session->options->wall;
    sp_label labels[] = {{.key = LABEL_RUN, .text = summary->run},
                         {.key = "state", .text = "running"}};
    sp_location_id location;
    sp_sample sample = {.stack = &location, .depth = 1, .values = (int64_t[]){0, amount, amount}};
    TRY(profile_add_named_location(summary->profile, frame, &location));
    TRY(sp_profile_add_labels(summary->profile, labels, wall ? 2 : 1, &sample.labels));
    return sp_profile_add_sample(summary->profile, &sample);
}

static int64_t kernel_count(const struct summary *summary)
{
    const struct record_options *options = summary->session->options;
    int64_t counted = summary->session->engine.counts.counted,
            used = summary->user_ns + summary->system_ns;
    if (options->event)
        return counted;
    if (options->whole_machine)
        return used;
    /* The kernel's count lacks children that nobody waited for; the engine's has stolen time. */
    return counted > used + used / 4 || (options->pid && counted > used + used / 20) ? counted
                                                                                     : used;
}

/*
 * What the samples fall short by is time in the kernel, plus lost samples, plus up to a period
 * for each thread's last stretch. The kernel's own split is only sampled at its tick, so it just
 * decides within those bounds.
 */
static sp_error *account_for_the_rest(struct summary *summary)
{
    const struct engine *engine = &summary->session->engine;
    int64_t gap = MAX(kernel_count(summary) - summary->total, 0);
    if (!engine->sees_kernel && !engine->options->event) {
        int64_t most = gap - summary->lost * engine->period_ns;
        int64_t least =
            engine->counts.throttled
                ? 0
                : most - (int64_t)trace_totals(summary->session->trace).threads * engine->period_ns;
        summary->kernel = MAX(MIN(MAX(summary->system_ns, least), most), 0);
        /* Ticks that the timer itself missed must not pass for kernel time. */
        int64_t tick_error =
            (int64_t)(4 * sqrt((double)(summary->system_ns + 10 * NS_PER_MS) * 1e7));
        summary->kernel = MIN(summary->kernel, summary->system_ns + tick_error);
    }
    summary->total += gap;
    TRY(add_unseen(summary, FRAME_KERNEL, summary->kernel));
    return add_unseen(summary, FRAME_UNSAMPLED, gap - summary->kernel);
}

static sp_error *add_command(const struct summary *summary)
{
    const struct record_options *options = summary->session->options;
    SCOPED_TEXT command = {0};
    if (options->whole_machine)
        text_add(&command, "the whole machine");
    else if (options->pid)
        text_printf(&command, "process %d", options->pid);
    for (size_t i = 0; !options->whole_machine && !options->pid && options->command[i]; i++) {
        text_add(&command, i ? " " : "");
        text_add_shell_word(&command, options->command[i]);
    }
    TRY(text_check(&command));
    return fact_add(summary->profile, summary->run, "command", "%s", text_string(&command));
}

static sp_error *add_rate(const struct summary *summary)
{
    const struct session *session = summary->session;
    uint32_t asked = session->options->rate;
    int64_t samples = trace_totals(session->trace).running_samples;
    int64_t sampled_ns = session->options->event ? summary->user_ns + summary->system_ns
                                                 : summary->total - summary->kernel;
    double delivered = sampled_ns > 0 ? (double)samples * NS_PER_S / (double)sampled_ns : 0;
    TRY(fact_add(summary->profile, summary->run, "rate.asked", "%u", asked));
    TRY(fact_add(summary->profile, summary->run, "rate.delivered", "%.0f", delivered));
    if (!session->options->event && delivered < 0.9 * asked &&
        (double)sampled_ns * asked > 100.0 * NS_PER_S)
        TRY(warning_add(summary->profile, summary->run, "rate",
                        "%.0f samples were taken per CPU second, where %u were asked for",
                        delivered, asked));
    if (asked > COSTLY_RATE)
        TRY(warning_add(summary->profile, summary->run, "overhead",
                        "at %u Hz sampling itself can slow a program by a third or more, and that "
                        "time is in the profile",
                        asked));
    return NULL;
}

static sp_error *add_warnings(const struct summary *summary)
{
    const struct session *session = summary->session;
    const struct record_options *options = session->options;
    const struct engine_counts *counts = &session->engine.counts;
    sp_profile *profile = summary->profile;
    const char *run = summary->run;
    int64_t used = summary->user_ns + summary->system_ns;
    if (!options->wall && !options->whole_machine && summary->elapsed_ns > NOTABLE_WAIT_NS &&
        used < summary->elapsed_ns / 2)
        TRY(warning_add(profile, run, "waiting",
                        "the program was off the CPU for %.0f%% of the run, which this profile "
                        "leaves out; sprec --wall shows where it waited",
                        100 - 100.0 * (double)used / (double)summary->elapsed_ns));
    if (session->left_children)
        TRY(warning_add(
            profile, run, "children",
            "processes that the command started were still running when the recording ended"));
    if (counts->unwatched)
        TRY(warning_add(profile, run, "threads",
                        "some threads were not followed: they started faster than they could be "
                        "attached to, or ulimit -n is too low"));
    if (counts->biased * 20 > trace_totals(session->trace).running_samples && counts->biased > 10)
        TRY(warning_add(profile, run, "biased",
                        "%" PRId64
                        " samples were taken from another CPU, and may overstate system calls",
                        counts->biased));
    if (counts->crowded * 10 > trace_totals(session->trace).running_samples && counts->crowded > 10)
        TRY(warning_add(profile, run, "busy",
                        "the machine was busy, and the ptrace engine had to skip %" PRId64
                        " ticks; system calls, and work that keeps step with the kernel's tick, "
                        "may be off by several points",
                        counts->crowded));
    if (session->engine.waits.denied)
        TRY(warning_add(profile, run, "waits-hidden",
                        "the stacks of waiting threads could not be read, which takes the right to "
                        "ptrace them; they stand under " FRAME_UNSAMPLED));
    return NULL;
}

static sp_error *add_facts(const struct summary *summary, bool is_final)
{
    const struct engine *engine = &summary->session->engine;
    sp_profile *profile = summary->profile;
    const char *run = summary->run;
    TRY(add_command(summary));
    TRY(fact_add(profile, run, "engine", "%s", engine->kind->name));
    TRY(add_rate(summary));
    TRY(fact_add(profile, run, "elapsed", "%" PRId64, summary->elapsed_ns));
    TRY(fact_add(profile, run, "lost", "%" PRId64, summary->lost));
    if (count_read(&engine->counts.throttled))
        TRY(fact_add(profile, run, "throttled", "%" PRId64, count_read(&engine->counts.throttled)));
    if (!is_final)
        return warning_add(profile, run, "partial",
                           "this is a checkpoint from %.1f s into a recording; it lacks the rest, "
                           "and the time that no sample saw",
                           (double)summary->elapsed_ns / NS_PER_S);
    TRY(fact_add(profile, run, "user", "%" PRId64, summary->user_ns));
    TRY(fact_add(profile, run, "system", "%" PRId64, summary->system_ns));
    return add_warnings(summary);
}

sp_error *session_profile(struct session *session, enum profile_extent extent, sp_profile **result)
{
    bool is_final = extent == EXTENT_FINAL;
    if (extent != EXTENT_CHANGES)
        session->written_elapsed_ns = session->written_total = 0;
    const struct record_options *options = session->options;
    SCOPED_PROFILE *profile = NULL;
    TRY(profile_begin(&profile));
    struct summary summary = {
        .session = session,
        .profile = profile,
        .run = session->run.text,
        .elapsed_ns = (is_final ? session->end_ns : monotonic_ns()) - session->start_ns,
        .lost = count_read(&session->engine.counts.lost) + count_read(&session->channel.dropped),
    };
    sp_metric metric =
        options->event ? (sp_metric){options->event, "count"} : (sp_metric){"cpu", "nanoseconds"};
    TRY(sp_profile_add_metric(profile, metric.name, metric.unit));
    if (options->wall)
        TRY(sp_profile_add_metric(profile, "wall", "nanoseconds"));
    TRY(sp_profile_set_header(
        profile, &(sp_header){.time_ns = session->start_unix_ns,
                              .duration_ns = summary.elapsed_ns - session->written_elapsed_ns,
                              .period = options->event ? 0 : session->engine.period_ns,
                              .period_type = metric.name,
                              .period_unit = metric.unit,
                              .default_metric = options->wall ? "wall" : metric.name}));
    TRY((extent == EXTENT_CHANGES ? trace_write_changes : trace_write)(session->trace, profile,
                                                                       summary.run));
    TRY(sp_profile_total(profile, 1, &summary.total));
    TRY(add_checked(&summary.total, session->written_total));
    session->written_total = summary.total;
    session->written_elapsed_ns = summary.elapsed_ns;
    if (is_final) {
        summary.user_ns = session_used(session).user_ns;
        summary.system_ns = session_used(session).system_ns;
        TRY(account_for_the_rest(&summary));
    }
    TRY(add_facts(&summary, is_final));
    *result = TAKE(profile);
    return NULL;
}
