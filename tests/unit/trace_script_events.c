/* Parses a script's statements into events. */
#include "trace_script.h"

#include "libsample/trace/events/event_queue.h"
#include "tests/sim/system.h"

#include <linux/perf_event.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_WORDS = 16, MAX_DEPTH = 16, BINARY_DISTANCE = 0x100000 };

static const char *const functions[] = {
    "main",           "a",           "b", "c", "d", "e", "f", "b.cold", "_Znwm", "_Znam",
    "runtime.goexit", "runtime.main"};
static const char *const binaries[] = {"/bin/prog", "/lib/libc.so.6", "/lib/libgomp.so.1",
                                       "/lib/libstdc++.so.6", "/lib/libheap.so"};

struct statement {
    struct script *script;
    struct event_queue *queue;
    const char *verb, *operand;
    char *words[MAX_WORDS]; /* after the verb, up to a NULL */
    struct event event;
    uint64_t chain[2 * MAX_DEPTH];
};

byte_vec script_binary(void)
{
    return simulated_binary(functions, COUNT_OF(functions));
}

static uint8_t position_of(const char *name, size_t size, const char *const *names, size_t count)
{
    size_t i = 0;
    while (i < count && (strlen(names[i]) != size || strncmp(names[i], name, size) != 0))
        i++;
    if (i == count)
        cr_assert_fail("unknown: %s", name);
    return (uint8_t)i;
}

uint64_t script_address(const char *frame)
{
    if (starts_with(frame, "0x"))
        return strtoull(frame, NULL, 16);
    const char *colon = strchr(frame, ':'), *name = colon ? colon + 1 : frame,
               *plus = strchrnul(name, '+');
    uint64_t start = starts_with(frame, "kernel:") ? SCRIPT_KERNEL : SCRIPT_PROGRAM + CODE_START;
    for (size_t i = 1; colon && i < COUNT_OF(binaries); i++)
        if (strncmp(base_name(binaries[i]), frame, (size_t)(colon - frame)) == 0)
            start += i * BINARY_DISTANCE;
    return start + (*plus ? strtoull(plus, NULL, 0) : 8) +
           FUNCTION_SIZE * position_of(name, (size_t)(plus - name), functions, COUNT_OF(functions));
}

/* A setting's value: "" if it has none, and NULL if the setting is absent. */
static const char *setting(const struct statement *statement, const char *name)
{
    size_t size = strlen(name);
    for (char *const *word = statement->words; *word; word++)
        if (starts_with(*word, name) && (!(*word)[size] || (*word)[size] == '='))
            return *word + size + ((*word)[size] == '=');
    return NULL;
}

static uint64_t number(const struct statement *statement, const char *name, uint64_t fallback)
{
    const char *text = setting(statement, name);
    return text ? strtoull(text, NULL, 0) : fallback;
}

static int64_t span(const struct statement *statement, const char *name, int64_t fallback)
{
    const char *text = setting(statement, name);
    return text ? llround(strtod(text, NULL) * NS_PER_MS) : fallback;
}

static int64_t instant(const struct statement *statement, const char *name, int64_t fallback)
{
    return SCRIPT_START_NS + span(statement, name, fallback - SCRIPT_START_NS);
}

static uint8_t choice(const char *text, const char *const *names, size_t count)
{
    return text ? position_of(text, strlen(text), names, count) : 0;
}

static uint8_t cause_named(const char *text)
{
    const char *names[UNSAMPLED_CAUSE_COUNT];
    for (int cause = 0; cause < UNSAMPLED_CAUSE_COUNT; cause++)
        names[cause] = unsampled_cause_name(cause);
    return choice(text, names, COUNT_OF(names));
}

static void read_ids(const char *text, uint32_t *pid, uint32_t *tid)
{
    char *end;
    *pid = (uint32_t)strtol(text, &end, 10);
    *tid = *end ? (uint32_t)strtol(end + 1, NULL, 10) : *pid;
}

static void post(struct statement *statement, enum event_kind kind)
{
    const struct sample_event *sample = &statement->event.sample;
    statement->event.kind = kind;
    if (kind == EVENT_SAMPLE && sample->metric == statement->script->cpu)
        statement->script->sampled_ns += sample->weight;
    assert_ok(event_queue_push(statement->queue, &statement->event));
}

static void read_stack(struct statement *statement)
{
    uint64_t *next = statement->chain, context = 0;
    for (char *stack = statement->words[0], *end = stack + 1; end > stack; *end = '\0') {
        end = strrchr(stack, ';') ?: stack;
        uint64_t address = script_address(end + (*end == ';')),
                 own = (uint64_t)(address >> 63 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
        if (own != context)
            *next++ = context = own;
        *next++ = address;
    }
    statement->event.capture.ip = number(statement, "ip", statement->chain[1]);
    statement->event.capture.in_kernel = statement->chain[1] >> 63;
    statement->event.chain = (struct bytes){(const uint8_t *)statement->chain,
                                            (size_t)(next - statement->chain) * sizeof *next};
}

static void read_sample(struct statement *statement, const char *default_state)
{
    static const char *const states[] = {"running", "runnable", "sleeping", "disk"},
                             *const kinds[] = {"unknown", "external", "futex", "shared-futex",
                                               "join",    "child",    "pipe"};
    const struct script *script = statement->script;
    uint8_t state = choice(setting(statement, "state") ?: default_state, states, COUNT_OF(states));
    statement->event.sample = (struct sample_event){
        .count = (int64_t)number(statement, "count", 1),
        .weight = span(statement, "weight", NS_PER_MS),
        .metric = (uint32_t)number(statement, "metric", state ? script->wall : script->cpu),
        .state = state,
        .is_estimate = setting(statement, "estimate"),
        .has_no_time = setting(statement, "untimed"),
        .in_system_call = setting(statement, "in-call"),
        .is_from_tracer = setting(statement, "from-tracer"),
        .age = span(statement, "age", 0),
        .cpu = (uint32_t)number(statement, "cpu", 0)};
    statement->event.capture =
        (struct stack_capture){.source = setting(statement, "missing")    ? STACK_MISSING
                                         : setting(statement, "repeated") ? STACK_REPEATED
                                                                          : STACK_CAPTURED,
                               .cause = cause_named(setting(statement, "missing")),
                               .wants_unwind = setting(statement, "unwinds"),
                               .chain_limit = (uint32_t)number(statement, "limit", 0)};
    statement->event.wait = (struct wait_event){
        .wait_target = {.lock = number(statement, "lock", 0),
                        .timeout_ns = span(statement, "timeout", 0),
                        .deadline = instant(statement, "deadline", 0),
                        .peer = (uint32_t)number(statement, "peer", 0),
                        .kind = choice(setting(statement, "for"), kinds, COUNT_OF(kinds)),
                        .lock_shape = setting(statement, "mutex") ? LOCK_MUTEX : LOCK_NONE,
                        .is_sleep = setting(statement, "sleep"),
                        .may_be_signalled = setting(statement, "handles-signals")},
        .margin_ns = (uint32_t)span(statement, "margin", 0),
        .chance = strtof(setting(statement, "chance") ?: "0", NULL),
        .continues = setting(statement, "continues")};
    read_stack(statement);
}

static bool post_sample(struct statement *statement)
{
    struct event *event = &statement->event;
    struct sample_event *sample = &event->sample;
    int64_t time = (int64_t)event->time, until = instant(statement, "until", time);
    if (equal(statement->verb, "sample")) {
        read_sample(statement, "running");
        post(statement, EVENT_SAMPLE);
    } else if (equal(statement->verb, "work")) {
        read_sample(statement, "running");
        for (event->time += NS_PER_MS / 2; (int64_t)event->time < until; event->time += NS_PER_MS)
            post(statement, EVENT_SAMPLE);
    } else if (equal(statement->verb, "offcpu")) {
        read_sample(statement, "sleeping");
        sample->weight = span(statement, "period", NS_PER_MS);
        event->wait.tick = event->wait.read_at = (uint64_t)instant(statement, "began", time);
        post(statement, EVENT_OFFCPU_SAMPLE);
    } else if (equal(statement->verb, "wait")) {
        read_sample(statement, "sleeping");
        sample->weight = 0;
        post(statement, EVENT_SAMPLE);
        event->time = (uint64_t)until;
        sample->weight = until - time;
        post(statement, EVENT_SAMPLE);
    } else if (equal(statement->verb, "alloc")) {
        read_stack(statement);
        sample->count = 1;
        event->block.address = number(statement, "at", 0);
        event->block.bytes = number(statement, "bytes", 0);
        event->block.rate = number(statement, "rate", 1);
        event->block.downsampling = (uint8_t)number(statement, "downsampling", 0);
        post(statement, EVENT_ALLOCATION);
    } else {
        return false;
    }
    return true;
}

/* 0 if the host has no such file. */
static uint64_t inode_of(const struct script *script, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    return *path == '/' && stat(script_path(script, path, real), &status) == 0 ? status.st_ino : 0;
}

static void post_map(struct statement *statement, const char *path, struct map_event map)
{
    statement->event.text = event_text(path);
    statement->event.map = map;
    post(statement, EVENT_MAP);
}

static void post_exec(struct statement *statement)
{
    statement->event.name.is_exec = statement->event.name.drops_mappings = true;
    post(statement, EVENT_NAME);
    SCOPED_MEMORY byte_vec binary = script_binary();
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        if (!inode_of(statement->script, binaries[i]))
            script_write_bytes(statement->script, binaries[i], bytes_of(&binary));
        post_map(statement, binaries[i],
                 (struct map_event){SCRIPT_PROGRAM + i * BINARY_DISTANCE + CODE_START,
                                    DATA_START - CODE_START, CODE_START,
                                    inode_of(statement->script, binaries[i])});
    }
    SCOPED_TEXT names = {0};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        text_printf(&names, "%" PRIx64 " T %s\n", SCRIPT_KERNEL + i * FUNCTION_SIZE, functions[i]);
    script_write_file(statement->script, "/proc/kallsyms", text_string(&names));
    statement->event.pid = KERNEL_PID;
    post_map(statement, "[kernel.kallsyms]", (struct map_event){SCRIPT_KERNEL, BINARY_DISTANCE});
}

static bool post_process_event(struct statement *statement)
{
    struct event *event = &statement->event;
    const char *verb = statement->verb, *operand = statement->operand;
    if (equal(verb, "exec") || equal(verb, "rename") || equal(verb, "command"))
        event->text = event_text(operand);
    if (equal(verb, "exec")) {
        post_exec(statement);
    } else if (equal(verb, "rename")) {
        event->name.drops_mappings = setting(statement, "unmaps");
        post(statement, EVENT_NAME);
    } else if (equal(verb, "fork")) {
        read_ids(operand, &event->fork.parent_pid, &event->fork.parent_tid);
        post(statement, EVENT_FORK);
        memset(&event->context_switch, 0, sizeof event->context_switch);
        event->context_switch.cpu = event->tid;
        if (setting(statement, "runs"))
            post(statement, EVENT_SWITCH);
    } else if (equal(verb, "exit-call")) {
        event->exit_call.ends_process = setting(statement, "all");
        post(statement, EVENT_EXIT_CALL);
    } else if (equal(verb, "map")) {
        struct map_event map = {number(statement, "start", 0), number(statement, "size", 0),
                                number(statement, "offset", 0),
                                number(statement, "inode", inode_of(statement->script, operand)),
                                .is_function = setting(statement, "function")};
        snprintf(map.build_id, sizeof map.build_id, "%s", setting(statement, "id") ?: "");
        post_map(statement, operand, map);
    } else {
        return false;
    }
    return true;
}

static bool post_call_event(struct statement *statement)
{
    struct event *event = &statement->event;
    const char *verb = statement->verb;
    if (equal(verb, "counting")) {
        event->text = event_text("b");
        event->counting =
            (struct counting_event){{span(statement, "hit", 0), span(statement, "sample", 0)},
                                    setting(statement, "paused")};
        post(statement, EVENT_COUNTING);
    } else if (equal(verb, "lost-hits")) {
        event->lost.count = strtoull(statement->operand, NULL, 10);
        post(statement, EVENT_LOST_HITS);
    } else if (equal(verb, "enter") || equal(verb, "return") || equal(verb, "back")) {
        uint64_t caller = script_address(statement->operand);
        bool is_back = equal(verb, "back");
        event->breakpoint = (struct breakpoint_event){is_back ? caller : script_address("b+0"),
                                                      number(statement, "sp", 0),
                                                      is_back ? 0 : caller,
                                                      equal(verb, "enter"),
                                                      equal(verb, "return"),
                                                      .may_be_loop = setting(statement, "loops")};
        post(statement, EVENT_BREAKPOINT);
    } else {
        return false;
    }
    return true;
}

static void read_end(struct statement *statement)
{
    statement->event.end =
        (struct end_event){.total = span(statement, "cpu", statement->script->sampled_ns),
                           .system_ns = span(statement, "system", 0),
                           .unsplit_ns = span(statement, "unsplit", 0),
                           .unclocked_ns = span(statement, "unclocked", 0),
                           .stolen_ns = span(statement, "stolen", 0),
                           .kernel_events = span(statement, "kernel-events", 0),
                           .hides_kernel = setting(statement, "hides-kernel"),
                           .continues = setting(statement, "continues")};
    statement->script->sampled_ns = 0;
}

static void post_other(struct statement *statement)
{
    static const char *const verbs[] = {
        "command", "existing", "exit",        "woken",     "throttle",   "run",  "block",
        "preempt", "wake",     "times",       "unsampled", "free",       "lost", "gap",
        "end",     "read",     "exit-status", "stopped",   "kernel-time"};
    static const enum event_kind kinds[COUNT_OF(verbs)] = {EVENT_COMMAND,     EVENT_EXISTING_THREAD,
                                                           EVENT_EXIT,        EVENT_WOKEN,
                                                           EVENT_THROTTLE,    EVENT_SWITCH,
                                                           EVENT_SWITCH,      EVENT_SWITCH,
                                                           EVENT_WAKE,        EVENT_TIMES,
                                                           EVENT_UNSAMPLED,   EVENT_FREE,
                                                           EVENT_LOST,        EVENT_GAP,
                                                           EVENT_END,         EVENT_LOCK_READING,
                                                           EVENT_EXIT_STATUS, EVENT_STOPPED,
                                                           EVENT_KERNEL_TIME};
    struct event *event = &statement->event;
    enum event_kind kind = kinds[choice(statement->verb, verbs, COUNT_OF(verbs))];
    if (kind == EVENT_SWITCH) {
        event->context_switch.cpu = (uint32_t)number(statement, "cpu", event->tid);
        event->context_switch.leaves = !equal(statement->verb, "run");
        event->context_switch.preempted = equal(statement->verb, "preempt");
    } else if (kind == EVENT_WAKE) {
        event->wake =
            (struct wake_event){(uint32_t)strtoul(statement->operand, NULL, 10),
                                setting(statement, "interrupt"), setting(statement, "creates")};
    } else if (kind == EVENT_TIMES) {
        event->times = (struct times_event){
            span(statement, "cpu", 0), span(statement, "runnable", 0),
            cause_named(setting(statement, "cause")), setting(statement, "exited")};
    } else if (kind == EVENT_UNSAMPLED) {
        event->unsampled.cause = cause_named(statement->operand);
        event->unsampled.amount = span(statement, "amount", 0);
    } else if (kind == EVENT_KERNEL_TIME) {
        event->unsampled.amount = span(statement, "amount", 0);
    } else if (kind == EVENT_FREE) {
        event->block.address = number(statement, "at", 0);
    } else if (kind == EVENT_LOST) {
        event->lost.count = strtoull(statement->operand, NULL, 10);
    } else if (kind == EVENT_GAP) {
        event->gap.kind = setting(statement, "mappings") ? GAP_IN_MAPPINGS : GAP_IN_SWITCHES;
        event->gap.begins = setting(statement, "begins");
    } else if (kind == EVENT_LOCK_READING) {
        event->reading = (struct lock_reading_event){
            number(statement, "lock", 0), (int64_t)event->time,
            (uint32_t)number(statement, "holder", 0), !setting(statement, "ownerless"),
            !setting(statement, "uncontended")};
    } else if (kind == EVENT_EXIT_STATUS) {
        event->exit_status.was_killed = setting(statement, "killed");
    } else if (kind == EVENT_END) {
        read_end(statement);
    }
    post(statement, kind);
}

static void post_statement(struct script *script, struct event_queue *queue, char *text)
{
    struct statement statement;
    char *rest;
    memset(&statement, 0, sizeof statement);
    statement.script = script;
    statement.queue = queue;
    const char *time = strtok_r(text, " ", &rest);
    if (!time)
        return;
    statement.event.time = (uint64_t)(SCRIPT_START_NS + llround(strtod(time, NULL) * NS_PER_MS));
    read_ids(strtok_r(NULL, " ", &rest), &statement.event.pid, &statement.event.tid);
    statement.verb = strtok_r(NULL, " ", &rest);
    for (size_t i = 0; i + 1 < MAX_WORDS; i++)
        statement.words[i] = strtok_r(NULL, " ", &rest);
    statement.operand = statement.words[0] ?: "";
    if (!post_sample(&statement) && !post_process_event(&statement) && !post_call_event(&statement))
        post_other(&statement);
}

void script_play(struct script *script, const char *format, ...)
{
    SCOPED_MEMORY char *text = NULL;
    SCOPED(event_queue_free) struct event_queue queue = {0};
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    cr_assert_geq(size, 0);
    for (char *rest = text; rest;)
        post_statement(script, &queue, strsep(&rest, ",\n"));
    for (struct event *event; (event = event_queue_pop(&queue, UINT64_MAX)); free(event))
        script_apply(script, event);
}
