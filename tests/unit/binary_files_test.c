/* The cache, and which files are watched, copied or trusted. Each test has its own directory. */
#include "support.h"

#include "libsample/binary/elf/cache.h"
#include "libsample/binary/module.h"
#include "libsample/binary/symbols/kernel_table.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { DAY = 24 * 3600 };

static char folder[] = P_tmpdir "/libsample-files-XXXXXX";

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("XDG_CACHE_HOME", folder, true);
    setenv("HOME", folder, true);
    unsetenv("DEBUGINFOD_URLS");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(binary_files, .init = enter_folder, .fini = remove_folder);

static struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void write_at(const char *path, off_t offset, struct bytes contents)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT, 0600);
    cr_assert_eq(pwrite(fd, contents.data, contents.size, offset), (ssize_t)contents.size);
}

static void set_time(const char *path, time_t seconds, long nanoseconds)
{
    struct timespec then = {seconds, nanoseconds};
    cr_assert_eq(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static bool is_cached(const char *key, const char *text)
{
    SCOPED_MEMORY byte_vec contents = {0};
    if (!cache_load(key, &contents))
        return false;
    cr_expect(contents.count == strlen(text) && bytes_start_with(bytes_of(&contents), text));
    return true;
}

Test(binary_files, the_cache_returns_only_intact_entries_and_enforces_its_limits)
{
    cr_expect_not(is_cached("a", "") || exists("libsample"));
    cache_store("a", text_bytes("first"));
    write_at("libsample/a", 0, text_bytes("F"));
    cr_expect_not(is_cached("a", ""));
    cache_store("a", text_bytes("anew"));
    cr_expect(is_cached("a", "anew"));
    cr_assert_eq(rename("libsample/a", "libsample/old"), 0);
    cr_expect_not(is_cached("old", ""));

    cache_store("young", text_bytes("kept"));
    set_time("libsample/young", time(NULL) - 29 * DAY, 0);
    set_time("libsample/old", time(NULL) - 31 * DAY, 0);
    cache_store("large", text_bytes(""));
    cr_expect(is_cached("young", "kept") && !exists("libsample/old"));

    cr_assert_eq(truncate("libsample/large", (256 << 20) - 40), 0);
    cache_store("fits", text_bytes("0123456789"));
    cache_store("exceeds", text_bytes("0123456789"));
    cr_expect(exists("libsample/fits") && !exists("libsample/exceeds"));

    struct rlimit limit;
    cr_assert(unlink("libsample/large") == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){12, limit.rlim_max}), 0);
    cache_store("limited", text_bytes("0123456789"));
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);
    cr_expect_not(exists("libsample/limited"));
}

Test(binary_files, the_cache_is_private_and_defaults_to_the_home_directory)
{
    struct stat status;
    setenv("XDG_CACHE_HOME", "/dev/null", true);
    cache_store("a", text_bytes("text"));
    cr_expect_not(exists(".cache"));
    setenv("XDG_CACHE_HOME", "relative", true);
    cache_store("a", text_bytes("text"));
    cr_expect(stat(".cache/libsample", &status) == 0 && !(status.st_mode & 077));
    cr_expect(stat(".cache/libsample/a", &status) == 0 && !(status.st_mode & 077));
    const char *const steps[] = {".", ".cache", ".cache/libsample"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        cr_expect(chmod(steps[i], 0702) == 0 && !is_cached("a", "text"), "%s", steps[i]);
        cr_expect(chmod(steps[i], 0700) == 0 && is_cached("a", "text"), "%s", steps[i]);
    }
    /* Only root can change a file's owner. */
    const char *const owned[] = {".", ".cache/libsample", ".cache/libsample/a"};
    for (size_t i = 0; i < COUNT_OF(owned) && chown(owned[i], geteuid() + 1, -1) == 0; i++) {
        cr_expect_not(is_cached("a", "text"), "%s", owned[i]);
        cr_assert_eq(chown(owned[i], geteuid(), -1), 0);
    }
}

Test(binary_files, kernel_symbols_are_cached_per_boot)
{
    struct bytes boot = text_bytes("01234567-0123-0123-0123-0123456789ab\n"),
                 next_boot = text_bytes("01234567-0123-0123-0123-0123456789ac\n");
    char kallsyms[] = "800 t before\n1000 T _stext\n1100 t alias\n1100 T read\n1200 T last\n"
                      "1300 T _etext\n2000 t in_module\t[ext4]\n";
    SCOPED(symbols_free) struct symbols symbols = {0};
    SCOPED_MEMORY byte_vec table = {0};
    assert_ok(symbols_add_kernel(&symbols, kallsyms));
    symbols_sort(&symbols);
    assert_ok(kernel_table_store(boot, &symbols));
    kernel_table_load(next_boot, &table);
    cr_expect(!table.count && !kernel_table_find(bytes_of(&table), 0x1100).name);
    kernel_table_load(boot, &table);
    const struct symbol expected[] = {
        {0x1000, 0x1100, "_stext"}, {0x1100, 0x1200, "read"}, {0x1200, 0x1300, "last"}};
    for (size_t i = 0; i < 2 * COUNT_OF(expected); i++) {
        struct symbol one = expected[i / 2],
                      found = kernel_table_find(bytes_of(&table), i % 2 ? one.end - 1 : one.start);
        cr_expect(found.start == one.start && found.end == one.end && equal(found.name, one.name));
    }
    for (size_t i = 0; i < 3; i++)
        cr_expect_null(
            kernel_table_find(bytes_of(&table), (uint64_t[]){0xfff, 0x1300, 0x2000}[i]).name);
}

static struct file_watch watch_new_file(const char *path, bool has_descriptor)
{
    struct stat status;
    unlink(path);
    write_at(path, 0, text_bytes("text"));
    set_time(path, 100, 0);
    SCOPED_FD fd = open(path, O_RDONLY);
    cr_assert_eq(fstat(fd, &status), 0);
    struct file_watch watch = file_watch_start(fd, path, &status);
    if (!has_descriptor) {
        close(watch.fd);
        watch.fd = -1;
    }
    return watch;
}

Test(binary_files, a_watch_sees_a_new_size_or_time_but_not_a_new_link_or_a_replacement)
{
    for (int has_descriptor = 0; has_descriptor < 2; has_descriptor++) {
        /* A new mode accounts for the ctime, so the first two cases cannot rely on that. */
        SCOPED(file_watch_stop)
        struct file_watch grown = watch_new_file("grown", has_descriptor),
                          touched = watch_new_file("touched", has_descriptor),
                          replaced = watch_new_file("replaced", has_descriptor);
        write_at("grown", 4, text_bytes("more"));
        set_time("grown", 100, 0);
        set_time("touched", 100, 1000);
        cr_expect(chmod("grown", 0400) == 0 && file_watch_check(&grown));
        cr_expect(chmod("touched", 0400) == 0 && file_watch_check(&touched));
        set_time("touched", 100, 0);
        cr_expect(file_watch_check(&touched));

        replaced.status.st_ctim.tv_sec--;
        cr_expect(link("replaced", "link") == 0 && !file_watch_check(&replaced));
        write_at("new", 0, text_bytes("another"));
        cr_expect(rename("new", "replaced") == 0 && !file_watch_check(&replaced));
        unlink("link");
    }
}

static const Elf64_Ehdr bare_header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                                        HOST_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
                                       .e_version = EV_CURRENT};

static void write_binary(const char *path)
{
    write_at(path, 0, (struct bytes){(const uint8_t *)&bare_header, sizeof bare_header});
}

static void make_folders_of(char *path)
{
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        cr_assert_eq(mkdir(path, 0700), 0);
    }
}

static enum absence absence_of(const struct search_paths *paths, struct binary_identity identity)
{
    enum absence absence;
    SCOPED_ELF *file = find_binary(paths, &identity, &absence);
    cr_expect_eq(!!file, absence == ABSENT_NONE);
    return absence;
}

Test(binary_files, without_a_build_id_a_file_must_match_in_inode_and_time_or_be_specified)
{
    char path[PATH_MAX];
    struct stat status;
    write_binary("prog");
    write_binary("copy");
    write_binary("libcopy.so.1");
    set_time("prog", 100, 0);
    cr_assert(realpath("prog", path) && stat(path, &status) == 0);
    uint64_t inode = status.st_ino;
    const struct {
        const char *named[2];
        struct binary_identity identity;
        enum absence expected;
    } rows[] = {
        {{NULL}, {path, "", inode, 100 * NS_PER_S}, ABSENT_NONE},
        {{NULL}, {path, "", inode, 0}, ABSENT_NONE},
        {{NULL}, {path, "", inode, 100 * NS_PER_S - 1}, ABSENT_CHANGED},
        {{NULL}, {path, "", inode + 1, 100 * NS_PER_S}, ABSENT_CHANGED},
        {{NULL}, {path, ""}, ABSENT_NO_BUILD_ID},
        {{"prog"}, {path, ""}, ABSENT_NONE},
        {{"prog"}, {path, "", inode, 100 * NS_PER_S - 1}, ABSENT_CHANGED},
        {{"prog", "copy"}, {"/no/prog", "", inode + 1}, ABSENT_NONE},
        {{"copy"}, {"/no/prog", "", .is_program = true}, ABSENT_NONE},
        {{"copy"}, {"/no/prog", ""}, ABSENT_MISSING},
        {{"copy", "copy"}, {"/no/prog", "", .is_program = true}, ABSENT_MISSING},
        {{"libcopy.so.1"}, {"/no/prog", "", .is_program = true}, ABSENT_MISSING},
        {{"copy"}, {"/no/prog", "abcd"}, ABSENT_MISSING},
        {{"prog"}, {"/no/prog", "abcd"}, ABSENT_CHANGED},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        size_t count = !!rows[i].named[0] + !!rows[i].named[1];
        struct search_paths paths = {.binaries = {(const char **)rows[i].named, count}};
        cr_expect_eq(absence_of(&paths, rows[i].identity), rows[i].expected, "row %zu", i);
    }
    cr_expect_eq(absence_of(&(struct search_paths){.sysroot = folder},
                            (struct binary_identity){"/prog", ""}),
                 ABSENT_NONE);

    char copy[PATH_MAX + sizeof "root"];
    snprintf(copy, sizeof copy, "root%s", path);
    make_folders_of(copy);
    write_binary(copy);
    struct search_paths both = {.binaries = {(const char *[]){"prog"}, 1}, .sysroot = "root"};
    cr_expect_eq(absence_of(&both, (struct binary_identity){path, "", inode, 100 * NS_PER_S - 1}),
                 ABSENT_NONE);
}

Test(binary_files, a_file_that_is_mostly_data_survives_truncation)
{
    enum { CODE = SHF_ALLOC | SHF_EXECINSTR, LARGE = 5 << 20, START = 0x1800 };
    const char names[] = "\0.rodata\0.eh_frame\0.debug_loclists\0.debug_macro";
    const struct {
        uint32_t name, flags;
        bool is_copied;
    } kinds[] = {{1, SHF_ALLOC, true},  {19, 0, true},    {35, 0, true},
                 {9, SHF_ALLOC, false}, {1, CODE, false}, {1, 0, false}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Elf64_Ehdr header = bare_header;
        const Elf64_Shdr sections[] = {
            {0},
            {0, SHT_STRTAB, .sh_offset = 0x800, .sh_size = sizeof names},
            {0, SHT_PROGBITS, CODE, .sh_offset = START - 4, .sh_size = 4},
            {kinds[i].name, SHT_PROGBITS, kinds[i].flags, .sh_offset = START, .sh_size = LARGE},
            {0, SHT_PROGBITS, CODE, .sh_offset = START + LARGE, .sh_size = 4}};
        header.e_shoff = sizeof header;
        header.e_shentsize = sizeof *sections;
        header.e_shnum = COUNT_OF(sections);
        header.e_shstrndx = 1;
        write_at("large", 0, (struct bytes){(const uint8_t *)&header, sizeof header});
        write_at("large", sizeof header,
                 (struct bytes){(const uint8_t *)sections, sizeof sections});
        write_at("large", 0x800, (struct bytes){(const uint8_t *)names, sizeof names});
        write_at("large", START - 4, text_bytes("head"));
        write_at("large", START + LARGE, text_bytes("tail"));
        SCOPED_ELF *file = NULL;
        assert_ok(elf_file_open("large", &file));
        cr_assert_eq(truncate("large", 0), 0);
        cr_assert_eq(elf_file_was_overwritten(file), !kinds[i].is_copied, "kind %zu", i);
        cr_expect(!kinds[i].is_copied ||
                  (bytes_start_with(file->sections.items[2].stored, "head") &&
                   bytes_start_with(file->sections.items[4].stored, "tail")));
    }
}

Test(binary_files, a_debug_file_is_looked_for_under_the_root_of_its_process)
{
    SCOPED_ELF *debug = NULL, *binary = NULL;
    write_binary("prog");
    assert_ok(elf_file_open("/proc/self/exe", &debug));
    assert_ok(elf_file_open("prog", &binary));
    const char *id = memcpy(binary->build_id, debug->build_id, sizeof debug->build_id);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    make_folders_of(path);
    cr_assert_eq(symlink("/proc/self/exe", path), 0);
    struct search_paths paths = {0};
    SCOPED_ELF *outside = find_debug_file(&paths, binary, NULL, NULL),
               *inside = find_debug_file(&paths, binary, folder, NULL);
    cr_expect(inside && !outside);
}

Test(binary_files, a_module_is_at_its_recorded_path_only_without_search_paths)
{
    char path[PATH_MAX];
    const char *named = "prog";
    write_binary(named);
    cr_assert(realpath(named, path));
    const struct search_paths choices[] = {{.sysroot = NULL},
                                           {.sysroot = "/"},
                                           {.binaries = {&named, 1}},
                                           {.debug_dirs = {&named, 1}}};
    SCOPED_ELF *file = NULL;
    assert_ok(elf_file_open(named, &file));
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        cr_expect_eq(module_is_at_recorded_path(
                         &(struct module){.path = path, .paths = &choices[i], .elf = file}),
                     i == 0);
    cr_expect_not(module_is_at_recorded_path(
        &(struct module){.path = "/bin/prog", .paths = choices, .elf = file}));

    SCOPED(module_release) struct module *foreign_vdso = NULL;
    assert_ok(module_new(MODULE_FILE, "[vdso]", "abcd", choices, &foreign_vdso));
    module_find_file(foreign_vdso, (struct binary_identity){0});
    cr_expect_null(foreign_vdso->elf);
}
