#include "summary.h"

#include "libsample/base/text.h"
#include "libsample/profile/conventions.h"
#include "libsample/profile/intervals.h"
#include "libsample/profile/masking.h"
#include "libsample/record/os/procfs.h"

enum { TYPICAL_NON_HEAP_BYTES = 24 << 20 }; /* code, stacks and the like */
#define NOTABLE_WAIT_NS (200 * NS_PER_MS)   /* shorter runs get no warning of off-CPU time */

struct summary {
    const struct session *session;
    sp_profile *profile;
    const char *run;
    int64_t elapsed_ns;
    struct trace_totals totals;
    struct usage used; /* in a final profile */
};

#define WARN(summary, ...) warning_add((summary)->profile, (summary)->run, __VA_ARGS__)

static sp_error *set_number(const struct summary *summary, enum fact_id id, int64_t number)
{
    return fact_set_number(summary->profile, summary->run, id, (uint64_t)number);
}

/* The kernel gives no user/system split for children that were never waited for; samples do. */
struct usage session_used(const struct session *session)
{
    struct usage used = session->interval.used;
    struct trace_totals totals = trace_totals(session->trace);
    int64_t extra = totals.total - usage_total(used);
    if (!session->recorder.sampling.period_ns || extra <= 0)
        return used;
    int64_t user = MIN(MAX(totals.in_user_space - used.user_ns, 0), extra);
    return usage_plus(used, (struct usage){.user_ns = user, .system_ns = extra - user});
}

static sp_error *add_command(const struct summary *summary)
{
    const struct record_options *options = summary->session->options;
    SCOPED_TEXT command = {0};
    if (options->whole_machine)
        text_add(&command, "the whole machine");
    vec_each (pid, &options->pids)
        text_printf(&command, "%s %u",
                    pid != options->pids.items ? ","
                    : options->pids.count > 1  ? "processes"
                                               : "process",
                    *pid);
    SCOPED_TEXT line = {0};
    for (size_t i = 0; !command.chars.count && options->command[i]; i++) {
        text_add(&line, i ? " " : "");
        text_add_shell_word(&line, options->command[i]);
    }
    TRY(text_check(&line));
    text_add_command(&command, text_string(&line), SYNTAX_ARGUMENTS, options->whole_commands);
    TRY(text_check(&command));
    return fact_set_text(summary->profile, summary->run, FACT_COMMAND, text_string(&command));
}

/* A command that is still running has neither a status nor a signal. */
static sp_error *add_outcome(const struct summary *summary)
{
    const struct session *session = summary->session;
    const struct command *command = &session->command;
    if (command->signal)
        TRY(set_number(summary, FACT_SIGNAL, command->signal));
    else if (command->has_exited)
        TRY(set_number(summary, FACT_STATUS, command->exit_status));
    if (!command->pid || (!session->stop.interrupted && !session->stop.timed_out))
        return NULL;
    TRY(set_number(summary, FACT_STOPPED, 1));
    return fact_set_text(summary->profile, summary->run, FACT_STOPPED_BY,
                         session->stop.timed_out ? STOPPED_BY_DURATION : STOPPED_BY_USER);
}

static sp_error *add_rate(const struct summary *summary)
{
    const struct record_options *options = summary->session->options;
    uint32_t asked = options->rate;
    int64_t sampled_ns = options->event ? usage_total(summary->used)
                                        : summary->totals.total - summary->totals.hidden_in_kernel;
    double delivered = sampled_ns > 0
                           ? (double)summary->totals.running_samples * NS_PER_S / (double)sampled_ns
                           : 0;
    TRY(set_number(summary, FACT_RATE_ASKED, asked));
    TRY(set_number(summary, FACT_RATE_DELIVERED, (int64_t)(delivered + 0.5)));
    /* Any other shortfall is unsampled time, which has its own warning for each cause. */
    int64_t period_ns = summary->session->recorder.sampling.period_ns;
    if ((double)period_ns * asked > 1.1 * NS_PER_S)
        TRY(WARN(summary, "rate",
                 "the ptrace engine reached %.0f of the %u samples requested per CPU second",
                 delivered, asked));
    if (asked > COSTLY_RATE)
        TRY(WARN(summary, "overhead",
                 "sampling at %u Hz can slow a program by a third or more; the profile includes "
                 "that time",
                 asked));
    return NULL;
}

static double throttled_share(const struct summary *summary)
{
    return (double)summary->session->interval.throttled_ns / (double)summary->elapsed_ns;
}

static sp_error *add_quota(const struct summary *summary)
{
    int64_t throttled_ns = summary->session->interval.throttled_ns;
    if (throttled_ns > 0)
        TRY(set_number(summary, FACT_QUOTA, MIN(throttled_ns, summary->elapsed_ns)));
    return throttled_share(summary) > NOTABLE_THROTTLING
               ? incident_add(summary->profile, "quota", "throttled by its CPU quota")
               : NULL;
}

static sp_error *add_note(const struct summary *summary, struct note note)
{
    if (equal(note.code, "oom") || ends_with(note.code, "crashed"))
        TRY(incident_add(summary->profile, note.code, note.message));
    if (equal(note.code, "crashed") && summary->session->command.signal)
        return NULL; /* the outcome gives that warning */
    return WARN(summary, note.code, note.alerts > 1 ? "%s (the first of %zu such cases)" : "%s",
                note.message, note.alerts);
}

static sp_error *add_interval_notes(const struct summary *summary)
{
    const struct text *notes = &summary->session->interval.notes;
    for (size_t at = 0; at < notes->chars.count;) {
        struct note note = {.code = notes->chars.items + at};
        note.message = note.code + strlen(note.code) + 1;
        at += strlen(note.code) + strlen(note.message) + 2;
        TRY(add_note(summary, note));
    }
    return text_check(notes);
}

/* The share of one interval says nothing of the run, so there the reports work it out. */
static sp_error *add_off_cpu_time(const struct summary *summary)
{
    const struct session *session = summary->session;
    double off_cpu = 1 - (double)usage_total(summary->used) / (double)summary->elapsed_ns;
    double blocked = MIN(1 - session->runnable_share, off_cpu);
    if (session->options->wall || session->options->whole_machine || session->options->every_ns)
        return NULL;
    TRY(set_number(summary, FACT_BLOCKED,
                   (int64_t)(MAX(blocked, 0) * (double)summary->elapsed_ns)));
    if (session->options->heap || summary->elapsed_ns <= NOTABLE_WAIT_NS ||
        off_cpu <= NOTABLE_OFF_CPU)
        return NULL;
    if (blocked < off_cpu / 2 && throttled_share(summary) > off_cpu / 2)
        return NULL; /* the quota warning gives the cause */
    if (blocked < off_cpu / 2)
        return WARN(summary, "preempted",
                    "the machine was busy: off the CPU for %.0f%% of the run, mostly preempted%s",
                    100 * off_cpu,
                    session->recorder.sampling.stops_threads ? " or stopped by ptrace" : "");
    if (recorder_find_note(&summary->session->recorder, "descendants"))
        return NULL; /* it was waiting for them */
    return WARN(summary, "waiting", WAITING_MESSAGE, 100 * off_cpu);
}

static sp_error *warn_of_heap(const struct summary *summary, uint64_t max_rss)
{
    size_t column;
    int64_t peak;
    TRY(sp_profile_find_metric(summary->profile, METRIC_PEAK_SPACE, &column));
    TRY(sp_profile_total(summary->profile, column, &peak));
    if (!summary->totals.heap_samples)
        return WARN(summary, "heap-empty", "no allocation was sampled, so reports show CPU time");
    if ((int64_t)max_rss < 2 * peak + TYPICAL_NON_HEAP_BYTES ||
        recorder_find_note(&summary->session->recorder, "heap-unseen"))
        return NULL;
    return WARN(summary, "heap-elsewhere",
                "the heap is only %.1f of %.1f MiB peak RSS; the rest is mmap, other allocators, "
                "code, stacks or overhead",
                (double)peak / (1 << 20), (double)max_rss / (1 << 20));
}

/* The sampling clock includes hypervisor steal time; the kernel's per-thread accounting does
 * not. */
static sp_error *warn_of_stolen_time(const struct summary *summary)
{
    const struct session *session = summary->session;
    int64_t total = summary->totals.total, period = session->recorder.sampling.period_ns,
            stolen = usage_of_machine().stolen_ns - session->targets.machine_at_start.stolen_ns,
            excess = MIN(total - usage_total(session->interval.used), stolen);
    if (!period || session->options->whole_machine || excess < MAX(total / 10, 20 * period))
        return NULL;
    return WARN(summary, "stolen",
                "the hypervisor stole up to %.0f%% of the CPU time; amounts may be off by that "
                "much, but not shares",
                100.0 * (double)excess / (double)total);
}

static const char *default_metric_of(const struct session *session)
{
    const struct record_options *options = session->options;
    bool has_heap =
        options->every_ns ? options->heap : trace_totals(session->trace).heap_samples > 0;
    return has_heap                                     ? METRIC_PEAK_SPACE
           : options->wall && !options->wall_is_implied ? WALL_METRIC.name
                                                        : session->recorder.sampling.metric.name;
}

static sp_error *add_facts(const struct summary *summary, enum profile_extent extent)
{
    const struct recorder *recorder = &summary->session->recorder;
    const struct record_options *options = summary->session->options;
    if (options->every_ns)
        TRY(sp_profile_add_comment(summary->profile, INTERVAL_COMMENT));
    TRY(add_command(summary));
    TRY(fact_set_text(summary->profile, summary->run, FACT_ENGINE, recorder->sampling.engine));
    TRY(add_rate(summary));
    TRY(set_number(summary, FACT_ELAPSED, summary->elapsed_ns));
    TRY(set_number(summary, FACT_LOST, summary->totals.lost));
    if (options->heap)
        TRY(set_number(summary, FACT_HEAP_RATE, (int64_t)options->heap_rate ?: DEFAULT_HEAP_RATE));
    if (summary->totals.throttled)
        TRY(set_number(summary, FACT_THROTTLED, summary->totals.throttled));
    if (session_has(summary->session, SESSION_SKIPS_DOWNLOADS))
        TRY(WARN(summary, "debuginfod",
                 "downloads from debuginfod were skipped, so names and lines may be missing"));
    if (extent < EXTENT_INTERVAL)
        return WARN(summary, "partial",
                    "this is a checkpoint from %.1f s into a recording; it lacks the rest, and "
                    "unsampled time",
                    (double)summary->elapsed_ns / NS_PER_S);
    TRY(set_number(summary, FACT_USER, summary->used.user_ns));
    TRY(set_number(summary, FACT_SYSTEM, summary->used.system_ns));
    if (options->heap && options->every_ns)
        TRY(WARN(summary, "heap-intervals",
                 "this sums intervals, so a live block counts once for each; view one interval"));
    TRY(add_quota(summary));
    if (extent == EXTENT_INTERVAL)
        return add_interval_notes(summary); /* the sampling thread still owns the remaining data */
    TRY(add_outcome(summary));
    bool is_whole_run = summary->session->interval.is_first;
    if (is_whole_run && options->delay_ns)
        TRY(WARN(
            summary, "delay",
            "the recording ended before its delay was over, so the profile covers the whole run"));
    uint64_t max_rss = command_max_rss(&summary->session->command);
    if (max_rss && is_whole_run && !options->pids.count && !options->whole_machine)
        TRY(set_number(summary, FACT_MAX_RSS, (int64_t)max_rss));
    if (options->heap)
        TRY(warn_of_heap(summary, is_whole_run ? max_rss : 0));
    vec_each (note, &recorder->notes)
        TRY(add_note(summary, *note));
    TRY(warn_of_stolen_time(summary));
    return add_off_cpu_time(summary);
}

sp_error *session_profile(struct session *session, enum profile_extent extent, sp_profile **result)
{
    const struct sampling *sampling = &session->recorder.sampling;
    struct interval *interval = &session->interval;
    bool has_ended = extent >= EXTENT_INTERVAL;
    interval->start_ns = interval->is_first ? session->start_ns : interval->start_ns;
    trace_set_start(session->trace, interval->start_ns);
    SCOPED_PROFILE *profile = NULL;
    TRY(profile_begin(&profile));
    struct summary summary = {
        .session = session,
        .profile = profile,
        .run = session->run.text,
        .elapsed_ns = MAX((has_ended ? interval->end_ns : monotonic_ns()) - interval->start_ns, 0),
    };
    int64_t left_out_ns = extent == EXTENT_CHANGES ? interval->written_ns : 0;
    interval->written_ns = summary.elapsed_ns;
    TRY(sp_profile_set_header(profile,
                              &(sp_header){.time_ns = session->start_unix_ns + interval->start_ns -
                                                      session->start_ns + interval->clock_step_ns,
                                           .duration_ns = summary.elapsed_ns - left_out_ns,
                                           .period = sampling->period_ns,
                                           .period_type = sampling->metric.name,
                                           .period_unit = sampling->metric.unit,
                                           .default_metric = default_metric_of(session)}));
    bool is_over =
        extent == EXTENT_FINAL && session->command.has_exited && !session->stop.timed_out;
    if (has_ended)
        TRY(trace_close_critical_path(session->trace, interval->start_ns + summary.elapsed_ns,
                                      is_over ? (uint32_t)session->command.pid : 0));
    TRY((extent == EXTENT_CHANGES ? trace_write_changes : trace_write)(session->trace, profile,
                                                                       summary.run));
    summary.totals = trace_totals(session->trace);
    if (has_ended)
        summary.used = session_used(session);
    TRY(add_facts(&summary, extent));
    *result = TAKE(profile);
    return NULL;
}
