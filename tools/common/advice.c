#include "advice.h"

struct advice {
    const char *cause; /* an error's code, or a warning's cause or code */
    const char *before, *after;
};

/* A stored warning may end in its advice already, and is known by that: reword none of those. */
static const struct advice table[] = {
    {"too-large", "", "; --max-size raises it"},
    {"too-deep", "", "; --max-depth raises it"},
    {"two-columns", "", ", or convert with --from folded if the first is part of a name"},
    {"elf-input", "", " (record a program with sprec; name a binary with --binary)"},

    {"no-build-id", "", ", so it takes --binary or --sysroot"},
    {"gmon-program", "", "pass --binary with the executable that wrote this gmon.out"},
    {"binary-unused", "--binary ", ""},
    {"stripped", "", ", or pass the unstripped file as --binary"},
    {"unnamed-kernel", "", ", or its vmlinux as --binary"},
    {"debuginfod", "", "; spconv FILE -o OUT can fetch them later"},
    {"source-withheld", "", "; --source-path DIR includes any file under DIR"},
    {"source-missing", "", "; --source-path says where to look"},

    {"fewer-bytes", "", " (a lower sprec -F or --stack-size avoids that)"},
    {"lower-rate", "", " (a lower sprec -F avoids that)"},
    {"higher-rate", "", " (a higher sprec -F shows more of it)"},
    {"this-rate", " (sprec -F ", " shows more of it)"},
    {"perf-rate", " (sprec --engine perf -F ", " shows more of it)"},
    {"whole-machine", "", " (sprec -a, as root, has no such gap)"},
    {"free-counters", "", " (record while no other profiler is using them)"},
    {"as-root", "", " (it takes root to see that)"},
    {"ptrace-right", "", " (that takes the right to ptrace, which root has)"},
    {"perf-engine", "", " (sprec --engine perf sees more of it)"},
    {"quieter", "", " (a quieter machine, or a larger CPU quota, avoids that)"},
    {"whose-waits", "", " (sprep --tagfocus cause=short-waits --by-label thread says whose)"},

    {"stack-copy", "", " (sprec --stack-size allows 64K at most)"},
    {"red-zone", "", " (sprec --engine ptrace can read that)"},
    {"link-register", "", " (sprec --engine ptrace can mostly read that)"},
    {"perf-dwarf", "", " (perf record --call-graph dwarf needs none)"},
    {"java-frames", "", " (java -XX:+PreserveFramePointer does)"},
    {"jit-names", "", "; have it write /tmp/perf-PID.map, or a jitdump file"},
    {"python-names", "", "; run Python 3.12 or later with -X perf, or PYTHONPERFSUPPORT=1"},
    {"node-names", "",
     "; run node with --perf-basic-prof, or --perf-prof for lines too, and "
     "--interpreted-frames-native-stack"},
    {"java-names", "",
     "; run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
     "-XX:+DumpPerfMapAtExit"},

    {"time", "--time: ", ""},
    {"no-times", "",
     "; recordings, perf.data and perf script text have them, but not those of release 1.0.0, "
     "pprof exports or merges with --drop-labels"},
    {"focus", "--focus: ", ""},
    {"ignore", "--ignore: ", ""},
    {"hide", "--hide: ", ""},
    {"show", "--show: ", ""},
    {"tagfocus", "--tagfocus: ", "; sprep --info lists the labels"},
    {"tagignore", "--tagignore: ", "; sprep --info lists the labels"},

    {"kernel", "", "; sprec --engine ptrace shows its callers, and root its functions"},
    {"kernel-events", "", "; root sees where"},
    {"guessed-path", "", "; for root, with the perf engine, the kernel tells"},
    {"heap-rate", "", "; a lower sprec --heap-rate narrows that, and 1 is exact"},
    {"python-heap", "", "; PYTHONMALLOC=malloc makes Python take its objects from the heap"},
    {"quota", "", "; docker --cpus, or a CPU limit in Kubernetes or systemd, sets that"},
    {"waiting", "", "; sprec --wall shows where it waited"},
    {"switches-denied", "", "; --wall shows waits without that"},
    {"rate-too-high", "", "; give a lower -F"},
    {"descendants", "", "; sprec --descendants records them too"},
    {"in-step", "", "; a higher -F narrows that"},
    {"sanitizer", "", "; sprec --engine perf leaves it alone"},
    {"ptrace-cut-call", "", "; sprec --engine perf leaves it alone"},
    {"ptrace-late-timeout", "", "; sprec --engine perf leaves it alone"},
    {"ptrace-lost-error", "", "; sprec --engine perf leaves it alone"},
    {"ptrace-nested", "", "; sprec --engine perf leaves it alone"},
    {"ptrace-privileges", "", "; sprec --engine perf leaves it alone"},
    {"single-run", "", "; record more runs with sprec --repeat 10, or use spdiff --run"},
    {"picture-cut", "", "; --to html has all"},
    {"lines-inferred", "", "; sprec --embed-source keeps the text"},
};

static struct advice find(const char *cause)
{
    for (size_t i = 0; cause && i < COUNT_OF(table); i++)
        if (equal(table[i].cause, cause))
            return table[i];
    return (struct advice){cause, "", ""};
}

static const char *advised(struct text *text, const char *cause, const char *message)
{
    struct advice advice = find(cause);
    text_cut(text, 0);
    text_printf(text, "%s%s%s", advice.before, message,
                ends_with(message, advice.after) ? "" : advice.after);
    return text->failed ? message : text_string(text);
}

const char *advised_error(struct text *text, const sp_error *error)
{
    return advised(text, error_code(error), sp_error_message(error));
}

const char *advised_warning(struct text *text, const struct warning *warning)
{
    advised(text, warning->cause ? warning->cause : warning->code, warning->message);
    for (size_t i = 0; i < warning->clause_count; i++) {
        const struct clause *clause = &warning->clauses[i];
        struct advice advice = find(clause->cause);
        text_printf(text, "%s%s", clause->text, advice.before);
        if (clause->rate)
            text_printf(text, "%" PRIu32, clause->rate);
        text_add(text, advice.after);
    }
    return text->failed ? warning->message : text_string(text);
}

const char *warnings_aside_line(struct text *text, const struct warnings *warnings)
{
    size_t count = 0;
    vec_each (warning, &warnings->list)
        count += warning->is_aside;
    if (!count)
        return NULL;
    text_cut(text, 0);
    text_printf(text, "%zu warning%s little bearing on this; sprep --info shows %s", count,
                count > 1 ? "s have" : " has", count > 1 ? "them" : "it");
    return text_string(text);
}

const char *advice_for(const char *cause)
{
    return find(cause).after;
}
