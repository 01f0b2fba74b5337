#include "read.h"

#include "converters/import/perf_data/files.h"
#include "libsample/base/gzip.h"

enum { START_SIZE = 1 << 16 }; /* how much of the input format detection examines */

/* In order of detection: the more distinctive a format's signature, the earlier it comes. */
static const struct converter *const converters[] = {
    &perf_data_converter,  &gmon_converter,   &gperftools_converter,  &jemalloc_converter,
    &pprof_text_converter, &massif_converter, &cpuprofile_converter,  &speedscope_converter,
    &callgrind_converter,  &pprof_converter,  &perf_script_converter, &folded_converter,
};

static sp_error *explain_unknown(struct bytes start, const struct search_paths *paths)
{
    static const char *const kinds[][2] = {
        {ELFMAG, "an ELF program, library or core dump"},
        {"JAVA PROFILE", "a Java heap dump"},
        {"go1.", "a Go heap dump"},
        {"goroutine ", "a dump of Go's stacks; its debug=1 form is a profile"},
        {"FLR", "a Java Flight Recorder file"},
        {"PERFFILE", "a perf.data from before Linux 3.2"},
        {"SIMPLEPERF", "a simpleperf report"},
        {"PK\3\4", "a zip archive"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd"},
        {"\3757zXZ", "compressed with xz"},
        {"BZh", "compressed with bzip2"},
        {"\x89PNG", "a picture"},
        {"%PDF", "a PDF document"},
        {"#!", "a script"},
        {"{", "JSON"},
        {"[{", "JSON"},
        {"<", "HTML, SVG or XML"},
    };
    const char *kind = start.size && memchr(start.data, 0, start.size)
                           ? "binary data of an unknown kind (UTF-16 needs a byte-order mark)"
                           : "text of an unknown kind";
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        kind = bytes_start_with(start, kinds[i][0]) ? kinds[i][1] : kind;
    return error_format(
        "not a supported profile: it is %s%s. The formats are pprof and its text forms, perf.data, "
        "gmon.out, gperftools, jemalloc, massif, callgrind, cpuprofile, speedscope, perf script "
        "and folded stacks",
        kind, bytes_start_with(start, ELFMAG) ? search_advice(paths, "elf-input") : "");
}

static sp_error *detect(const struct conversion *conversion, const struct converter **found)
{
    struct bytes start = {conversion->bytes.items,
                          MIN(conversion->bytes.count, (size_t)START_SIZE)};
    SCOPED_MEMORY byte_vec text = {0};
    TRY(copy_text(start, &text));
    const char *forced = conversion->options->format;
    for (size_t i = 0; i < COUNT_OF(converters); i++) {
        *found = converters[i];
        if (forced ? equal(forced, (*found)->name)
                   : (*found)->recognizes((*found)->is_text ? bytes_of(&text) : start))
            return NULL;
    }
    return explain_unknown(start, &conversion->options->paths);
}

static sp_error *read_rest(struct conversion *conversion, unsigned size_divisor)
{
    uint64_t limit = limit_bytes(&conversion->options->limits) / MAX(size_divisor, 1u);
    int fd = conversion->fd;
    conversion->fd = -1;
    if (fd >= 0)
        return input_read_rest(fd, limit, &conversion->bytes);
    return conversion->bytes.count > limit ? error_too_large(limit) : NULL;
}

sp_error *convert(struct conversion *conversion, sp_profile **result)
{
    if (is_gzip(bytes_of(&conversion->bytes))) {
        TRY(read_rest(conversion, 1));
        SCOPED_MEMORY byte_vec packed = conversion->bytes;
        conversion->bytes = (byte_vec){0};
        TRY(gunzip(bytes_of(&packed), limit_unpacked(&conversion->options->limits, packed.count),
                   &conversion->bytes));
    }
    if (!conversion->bytes.count)
        return error_format("the file is empty");
    const struct converter *converter;
    TRY(detect(conversion, &converter));
    if (!converter->streams)
        TRY(read_rest(conversion, converter->size_divisor));
    if (converter->is_text)
        TRY(decode_text(&conversion->bytes));
    if (converter != &pprof_converter)
        conversion->run =
            run_name_from(hash_bytes(conversion->bytes.items, conversion->bytes.count, 0));
    SCOPED_PROFILE *profile = NULL;
    TRY(converter->read(conversion, &profile));
    if (converter != &pprof_converter)
        TRY(fact_set_text(profile, conversion->run.text, FACT_ENGINE, converter->name));
    TRY(sp_profile_validate(profile));
    *result = TAKE(profile);
    return NULL;
}

static void conversion_free(struct conversion *conversion)
{
    vec_free(&conversion->bytes);
}

static sp_error *read_path(const char *path, const struct read_options *options,
                           sp_profile **profile)
{
    SCOPED_FD fd = -1;
    TRY(input_open(path, &fd));
    struct stat status;
    SCOPED(conversion_free)
    struct conversion conversion = {.options = options, .name = input_name(path), .fd = fd};
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        conversion.modified = ns_of(status.st_mtim);
    TRY(input_fill(fd, &conversion.bytes, START_SIZE));
    return convert(&conversion, profile);
}

sp_error *read_any_profile(const char *path, const struct read_options *options,
                           sp_profile **profile)
{
    char header[PATH_MAX];
    sp_error *error = read_path(is_perf_folder(path, header) ? header : path, options, profile);
    if (options->progress_ends)
        options->progress_ends();
    return error_context(error, "%s", input_name(path));
}
