#include "allow_list.h"

#include <strings.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    /* Room for x86_64 or sha256; a generated key of 32 hexadecimal digits has about 20. */
    MAX_DIGITS_IN_NAME = 4,
    MAX_NAME_LENGTH = 64,
    /* camelCase starts a word about every 6 letters, and random letters every 4. */
    MIN_MEAN_WORD_LENGTH = 5,
    /* Subcommands are short: "uninstall", "cherry-pick". Keys and passphrases are longer. */
    MAX_PLAIN_WORD_LENGTH = 12,
    /* Longer extensions must be listed, or any two words joined by a dot would be a file name. */
    MAX_UNLISTED_EXTENSION = 3,
};

/* In each list, every word has a space on both sides. */
static const char units[] =
    " k K m M g G t T b B kb KB kB mb MB gb GB KiB MiB GiB TiB ns us ms s h d x Hz % ";
static const char long_extensions[] =
    " avro bash conf cmake class data diff docx fasta fastq flac folded gguf gradle html ipynb "
    "java jpeg json jsonl lock ninja onnx opus parquet patch pcap proto rlib rmeta scala scss "
    "sock sqlite swift tiff toml wasm webm webp xlsx yaml ";
static const char common_words[] =
    /* Subcommands, targets and keywords. */
    " add all apply bench blame branch build check checkout clean clone commit compile compose "
    "config diff dist down exec fetch grep init install lint list log merge pull push rebase "
    "record release run serve server show start stat status stop test update worker HEAD Makefile "
    "README done else esac for then "
    /* Values. */
    "always auto base cpu debug default dev error false fast full generic html info json machine "
    "max min native never new none off old slow text true warn yes zstd x86-64 x86_64-linux-gnu "
    "aarch64-linux-gnu localhost GET POST PUT DELETE cpu-clock task-clock cycles instructions "
    "dwarf lbr pipefail "
    /* Options that programs spell with one dash. */
    "addr classpath count file format help host input jobs level mode name out output password "
    "path pedantic pie pipe plugin port print pthread quiet seed size threads timeout token type "
    "user verbose version workers ";

static const struct {
    unsigned traits;
    const char *names; /* without version or target: gcc also matches arm-linux-gcc-12 */
} programs[] = {
    {PROGRAM_SHELL | PROGRAM_RUNS_ANOTHER, " ash bash dash ksh sh zsh "},
    {PROGRAM_SHELL, " flock runuser su "},
    {PROGRAM_RUNS_ANOTHER,
     " ! { busybox chrt command do doas elif else env exec if ionice lua nice node nohup perf perl "
     "php pypy python record ruby setpriv setsid stdbuf sudo taskset then time timeout until "
     "valgrind while xargs "},
    {PROGRAM_LONG_OPTIONS | PROGRAM_RUNS_ANOTHER, " java "},
    {PROGRAM_LONG_OPTIONS, " as c++ cc cc1 cc1plus clang clang++ collect ffmpeg find g++ gcc "
                           "gfortran go javac ld lto rustc "},
    {PROGRAM_TAKES_TEXT, " echo printf yes "},
    {0, " awk cargo cat cmake curl docker git gzip make mysql ninja npm psql pytest sed sleep sort "
        "sqlite ssh tar wget xz "},
};

static bool is_listed(const char *list, const char *word, size_t size)
{
    if (!size || memchr(word, ' ', size))
        return false;
    const char *end = list + strlen(list);
    for (const char *at = list + 1; (at = memmem(at, (size_t)(end - at), word, size)); at++)
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

static bool is_in(const char *set, char character)
{
    return character && strchr(set, character);
}

static size_t count_in(const char *set, const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += is_in(set, text[i]);
    return count;
}

bool is_number(const char *text, size_t max_digits)
{
    text += is_in("+-:.", *text);
    size_t size = strspn(text, DIGITS ".,:-/()");
    if (is_in("ex", text[size]) && is_in(DIGITS, text[size + 1]))
        size += 1 + strspn(text + size + 1, DIGITS);
    return is_in(DIGITS, *text) && count_in(DIGITS, text, size) <= max_digits &&
           (!text[size] || is_listed(units, text + size, strlen(text + size)));
}

bool is_name(const char *text, size_t size)
{
    size_t word_starts = 0;
    for (size_t i = 1; i < size; i++)
        word_starts += is_in(LOWER DIGITS, text[i - 1]) && is_in(UPPER, text[i]);
    return size && size <= MAX_NAME_LENGTH && is_in(LOWER UPPER "_", *text) &&
           count_in(LOWER UPPER DIGITS "_-.+", text, size) == size &&
           count_in(DIGITS, text, size) <= MAX_DIGITS_IN_NAME &&
           word_starts * MIN_MEAN_WORD_LENGTH <= size;
}

bool is_plain_word(const char *text, size_t size)
{
    const char *hyphen = memchr(text, '-', size);
    size_t first = hyphen ? (size_t)(hyphen - text) : size;
    return first && first <= MAX_PLAIN_WORD_LENGTH && size - first <= MAX_PLAIN_WORD_LENGTH + 1 &&
           count_in(LOWER, text, size) + (hyphen != NULL) == size;
}

bool is_host(const char *text, size_t size)
{
    const char *colon = memrchr(text, ':', size);
    size_t name_size = colon ? (size_t)(colon - text) : size, port_size = size - name_size;
    if (colon && count_in(DIGITS, colon, port_size) != port_size - 1)
        return false;
    /* A trailing dot may be the ellipsis of a truncated line, after the start of a password. */
    return name_size && text[name_size - 1] != '.' &&
           count_in(*text == '[' ? "[]:abcdef" DIGITS : LOWER DIGITS "-._", text, name_size) ==
               name_size;
}

static bool has_extension(const char *path)
{
    const char *dot = strrchr(base_name(path), '.');
    size_t size = dot ? strlen(dot + 1) : 0;
    if (size && size <= MAX_UNLISTED_EXTENSION)
        return is_in(LOWER "S", dot[1]) && strspn(dot + 2, LOWER DIGITS) == size - 1;
    return dot && is_listed(long_extensions, dot + 1, size);
}

/* One base64 key in 64 starts with a slash, but almost none continues with a lowercase name. */
static bool is_anchored(const char *path)
{
    if (*path != '/')
        return starts_with(path, "./") || starts_with(path, "../") || starts_with(path, "~/");
    size_t size = strcspn(path + 1, "/");
    return size > 1 && is_name(path + 1, size) && !count_in(UPPER "+", path + 2, size - 1);
}

static bool is_path_of_names(const char *path)
{
    if (!strchr(path, '/') || strpbrk(path, UPPER))
        return false;
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (!is_name(path, size))
            return false;
    }
    return true;
}

bool is_file(const char *text)
{
    text += *text == '@'; /* a file of further arguments */
    bool is_path = is_anchored(text);
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < 0x80 && !is_in(LOWER UPPER DIGITS "_-.+/", *at) &&
            !(is_path && is_in("~@", *at)))
            return false;
    return is_path || has_extension(text) || is_path_of_names(text);
}

bool is_common_word(const char *text, size_t size)
{
    return is_listed(common_words, text, size);
}

bool is_secret_name(const char *name, size_t size)
{
    static const char *const endings[] = {
        "auth", "bearer", "cookie",   "credential", "credentials", "key",
        "otp",  "pass",   "passcode", "passphrase", "passwd",      "password",
        "pin",  "pw",     "pwd",      "secret",     "token"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (size >= length && strncasecmp(name + size - length, endings[i], length) == 0)
            /* Match "simPin", but not "spin". */
            return !equal(endings[i], "pin") || size == length || name[size - length] == 'P' ||
                   !is_in(LOWER, name[size - length - 1]);
    }
    return false;
}

bool is_file_option(const char *option, size_t size)
{
    size_t dashes = strspn(option, "-");
    return dashes && is_listed(" C o build dir directory file input out output ", option + dashes,
                               size - dashes);
}

static unsigned traits_of_name(const char *name, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (is_listed(programs[i].names, name, size))
            return PROGRAM_KNOWN | programs[i].traits;
    return 0;
}

unsigned program_traits(const char *path)
{
    const char *name = base_name(path);
    size_t size = strlen(name);
    unsigned traits = traits_of_name(name, size);
    if (traits)
        return traits;
    while (size && is_in(DIGITS ".-", name[size - 1]))
        size--;
    traits = strlen(name + size) <= strlen("-10.10") ? traits_of_name(name, size) : 0;
    const char *hyphen = memrchr(name, '-', size);
    if (traits || !hyphen)
        return traits;
    /* Only compilers have a target prefix. The prefix is arbitrary, so omit PROGRAM_KNOWN. */
    return traits_of_name(hyphen + 1, size - (size_t)(hyphen + 1 - name)) & PROGRAM_LONG_OPTIONS;
}
