#include "advice.h"

/* A cause is an error's code, a warning's cause or code, or a clause's cause. */
struct advice {
    const char *cause, *text;
};

#define USE_PERF "sprec --engine perf leaves it alone"
#define UNSTRIPPED "or pass the unstripped file as --binary"

static const struct advice remedies[] = {
    /* The library puts these into its own messages, through advice_for(). */
    {"elf-input", " (record a program with sprec; name a binary with --binary)"},
    {"no-build-id", ", so it takes --binary or --sysroot"},
    {"gmon-program", "pass --binary with the executable that wrote this gmon.out"},
    /* Input */
    {"too-large", "--max-size raises it"},
    {"too-deep", "--max-depth raises it"},
    {"two-columns", "if the first is part of a name, convert with --from folded"},
    {"no-times",
     "recordings, perf.data and perf script text have them, but not those of release "
     "1.0.0, pprof exports or merges with --drop-labels; massif needs its --time-unit=ms"},
    {"no-clock", "sprec --every records a history, which spmerge keeps unless it drops labels"},
    /* Symbols and sources */
    {"wrong-build", "pass the right one as --binary"},
    {"stripped", "install its debug package, " UNSTRIPPED},
    {"stripped-no-server", "install its debug package, set DEBUGINFOD_URLS, " UNSTRIPPED},
    {"unnamed-kernel", "kernel symbols need root on the same kernel, or its vmlinux as --binary"},
    {"unnamed-script", "convert the perf.data instead"},
    {"debuginfod", "spconv FILE -o OUT can fetch them later"},
    {"source-withheld", "--source-path DIR includes any file under DIR"},
    {"source-changed",
     "rebuild and record again, or pass the old version's folder as --source-path"},
    {"source-missing", "--source-path says where to look"},
    {"no-lines", "build with -g"},
    {"rust-lines", "build with CARGO_PROFILE_RELEASE_DEBUG=true, or rustc -g"},
    {"jit-lines", "those need a jitdump file, which some runtimes can write"},
    {"unoptimized-script", "V8 gives lines only for code that it has optimized"},
    {"jit-names", "have it write /tmp/perf-PID.map, or a jitdump file"},
    {"jit-reused", "sprec tells them apart by a perf map that is written line by line, as by node "
                   "--perf-basic-prof"},
    {"python-names", "sprec reads CPython 3.10 to 3.15, unless it is free-threaded; otherwise, "
                     "from 3.12, -X perf names them"},
    {"python-late", "a quieter machine, a lower -F, or sprec --engine ptrace avoids that"},
    {"python-jit", "PYTHON_JIT=0 turns that off"},
    {"node-names", "run node with --perf-basic-prof and --interpreted-frames-native-stack; "
                   "--perf-prof adds lines, but holds its latest names back until node exits"},
    {"java-names", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                   "-XX:+DumpPerfMapAtExit"},
    {"running-java-names", "run jcmd PID Compiler.perfmap, and record again"},
    /* Unsampled time */
    {"more-samples", "record for longer, or at a higher rate"},
    {"kernel-workers",
     "sprep --by-label thread lists them, and the perf engine samples them as root"},
    {"lost", "a lower -F, or a smaller stack copy, avoids that"},
    {"throttled", "recording with a lower -F avoids that"},
    {"inferred", "they come from the samples before and after; a quieter machine, or a larger CPU "
                 "quota, avoids that"},
    {"higher-rate", "a higher sprec -F shows more of it"},
    {"this-rate", "shows more of it"},
    {"perf-rate", "shows more of it"},
    {"whole-machine", "sprec -a, as root, has no such gap"},
    {"free-counters", "record while no other profiler is using them"},
    {"as-root", "record as root to see that"},
    {"ptrace-right", "that needs the right to ptrace, which root has"},
    {"perf-engine", "sprec --engine perf sees more of it"},
    {"quieter", "a quieter machine, or a larger CPU quota, avoids that"},
    {"whose-waits", "sprep --tagfocus cause=short-waits --by-label thread lists the threads"},
    /* Truncated stacks */
    {"truncated", "their outer callers are undercounted"},
    {"stack-copy", "sprec --stack-size allows 64K at most"},
    {"red-zone", "sprec --engine ptrace can read that"},
    {"link-register", "sprec --engine ptrace can mostly read that"},
    {"perf-dwarf", "perf record --call-graph dwarf needs none"},
    {"java-frames", "java -XX:+PreserveFramePointer keeps one"},
    /* Filters */
    {"tagfocus", "sprep --info lists the labels"},
    {"tagignore", "sprep --info lists the labels"},
    {"slowest-unsampled", "sprec --engine ptrace, or recording as root, samples kernel time"},
    /* Recording */
    {"kernel", "sprec --engine ptrace shows its callers, and recording as root its functions"},
    {"traced", "record both with sprec --engine perf, or --engine ptrace"},
    {"kernel-untraced", "sprec --engine ptrace, or recording as root, shows its callers"},
    {"kernel-events", "record as root to see where"},
    {"guessed-path", "record as root with the perf engine, and the kernel reports each waker"},
    {"uncertain-limit", "there is no such limit if that thread only runs until it is told to end"},
    {"heap-rate", "sampling more often narrows that; sprec --heap-rate 1 is exact"},
    {"python-heap", "PYTHONMALLOC=malloc makes Python take its objects from the heap"},
    {"oom", "sprep --history shows when it began to grow, and sprec --heap who allocates"},
    {"quota", "docker --cpus, or a CPU limit in Kubernetes or systemd, sets that"},
    {"waiting", "sprec --wall, and then sprep --io, show what it waited for"},
    {"goroutines", "sprep reads Go's block and mutex profiles, which have locks and channels"},
    {"switches-denied", "--wall shows waits without that"},
    {"rate-too-high", "give a lower -F"},
    {"descendants", "sprec --descendants records them too"},
    {"busy", "a quieter machine, or sprec --engine perf, avoids that"},
    {"in-step", "a higher -F narrows that"},
    {"no-calls", "record with sprec --calls FUNCTION"},
    {"calls-stripped", "install its debug package, or give its debug file's folder as --debug-dir"},
    {"calls-old-kernel", "use --engine ptrace"},
    {"calls-inlined", "mark it noinline to count them"},
    {"calls-paused", "time a caller that is called less often"},
    {"sanitizer", USE_PERF},
    {"ptrace-cut-call", USE_PERF},
    {"ptrace-late-timeout", USE_PERF},
    {"ptrace-lost-error", USE_PERF},
    {"ptrace-nested", USE_PERF},
    {"ptrace-privileges", USE_PERF},
    /* Comparing and exporting */
    {"single-run", "record more runs with sprec --repeat 10, or use spdiff --run"},
    {"lines-inferred", "sprec --embed-source keeps the text"},
    {"llvm-build", "build with clang -O2 -g -fdebug-info-for-profiling, and record again"},
    {"llvm-binary", "pass the build that was recorded as --binary, or record again"},
    {"llvm-namesakes",
     "compile both times with -funique-internal-linkage-names, and export each program by itself"},
    {"llvm-samples",
     "record for longer or with sprec -F 10000, or export several recordings together"},
    {"picture-cut", "--to html has all"},
};

/* The option that precedes a warning's message, or a clause's suggested rate. */
static const struct advice options[] = {
    {"time", "--time: "},           {"focus", "--focus: "},
    {"ignore", "--ignore: "},       {"hide", "--hide: "},
    {"show", "--show: "},           {"tagfocus", "--tagfocus: "},
    {"tagignore", "--tagignore: "}, {"binary-unused", "--binary "},
    {"this-rate", "sprec -F "},     {"perf-rate", "sprec --engine perf -F "},
};

static const char *find_in(const struct advice *table, size_t count, const char *cause)
{
    for (size_t i = 0; cause && i < count; i++)
        if (equal(table[i].cause, cause))
            return table[i].text;
    return NULL;
}

#define find(table, cause) find_in(table, COUNT_OF(table), cause)

const char *advice_for(const char *cause)
{
    return find(remedies, cause) ?: "";
}

const char *advised_error(struct text *text, const sp_error *error)
{
    const char *remedy = advice_for(error_code(error));
    text_truncate(text, 0);
    text_printf(text, "%s%s%s", sp_error_message(error), *remedy ? "; " : "", remedy);
    return text->failed ? sp_error_message(error) : text_string(text);
}

const char *warning_headline(struct text *text, const struct warning *warning)
{
    text_truncate(text, 0);
    text_printf(text, "%s%s", find(options, warning->cause ?: warning->code) ?: "",
                warning->message);
    return text->failed ? warning->message : text_string(text);
}

const char *warning_detail(struct text *text, const struct warning *warning, size_t index)
{
    if (index >= warning->clause_count)
        return index == warning->clause_count ? find(remedies, warning->cause ?: warning->code)
                                              : NULL;
    const struct clause *clause = &warning->clauses[index];
    const char *option = find(options, clause->cause), *remedy = find(remedies, clause->cause);
    text_truncate(text, 0);
    text_add(text, clause->text);
    if (option)
        text_printf(text, " (%s%" PRIu32 " %s)", option, clause->rate, remedy);
    else if (remedy)
        text_printf(text, " (%s)", remedy);
    return text->failed ? clause->text : text_string(text);
}

const char *advised_warning(struct text *text, const struct warning *warning)
{
    SCOPED_TEXT buffer = {0};
    const char *detail;
    warning_headline(text, warning);
    for (size_t i = 0; (detail = warning_detail(&buffer, warning, i)); i++)
        text_printf(text, "%s %s", !i && warning->clause_count ? ":" : ";", detail);
    return text->failed ? warning->message : text_string(text);
}

const char *brief_warning(struct text *text, const struct warning *warning)
{
    warning_headline(text, warning);
    if (warning->clause_count)
        text_printf(text, ": %s", warning->clauses[0].text);
    if (warning->clause_count > 1)
        text_printf(text, " (+%zu more)", warning->clause_count - 1);
    return text->failed ? warning->message : text_string(text);
}

const char *minor_warnings(struct text *text, const struct warnings *warnings)
{
    SCOPED_TEXT codes = {0};
    size_t count = 0;
    vec_each (warning, &warnings->list)
        if (warning->is_minor && !(count++ && equal(warning->code, warning[-1].code)))
            text_printf(&codes, "%s%s", count > 1 ? ", " : "", warning->code);
    text_truncate(text, 0);
    text_printf(text, "%zu minor warning%s (%s)", count, count > 1 ? "s" : "", text_string(&codes));
    return count ? text_string(text) : NULL;
}
