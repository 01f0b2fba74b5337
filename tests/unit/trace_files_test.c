/* Which file supplies the symbols for a mapped binary, for generated code, and for the kernel. */
#include "trace_script.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAP_CODE "start=0x401000 size=0x1000 offset=0x1000"
#define MAP_JIT "map //anon start=0x7000 size=0x1000"

/* Returns the file's inode. */
static uint64_t install(const struct script *script, const char *path)
{
    SCOPED_MEMORY byte_vec binary = script_binary();
    char real[PATH_MAX];
    struct stat status;
    script_write_bytes(script, path, bytes_of(&binary));
    cr_assert_eq(stat(script_path(script, path, real), &status), 0);
    return status.st_ino;
}

static void set_time(const struct script *script, const char *path, time_t seconds, long ms)
{
    char real[PATH_MAX];
    struct timespec time = {seconds, ms * NS_PER_MS};
    cr_assert_eq(
        utimensat(AT_FDCWD, script_path(script, path, real), (struct timespec[]){time, time}, 0),
        0);
}

Test(trace_files, a_binary_whose_path_was_replaced_is_found_through_proc)
{
    const char *const places[] = {"/proc/1/root/bin/prog", "/proc/1/map_files/401000-402000",
                                  "/proc/1/exe"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        SCOPED_SCRIPT script;
        script_start(&script, 0);
        install(&script, "/bin/prog");
        script_play(&script, "0 1/2 map /bin/prog " MAP_CODE " inode=%" PRIu64 ", 1 1 sample a",
                    install(&script, places[i]));
        expect_rows(&script, "samples", "", "a 1\n");
        expect_fact(&script, "warning.binary", "");
    }
}

Test(trace_files, a_deleted_binary_that_was_opened_before_it_started_has_its_old_path_and_names)
{
    SCOPED_SCRIPT script;
    struct elf_file *offered;
    char real[PATH_MAX];
    script_start(&script, 0);
    uint64_t inode = install(&script, "/gone");
    assert_ok(elf_file_open(script_path(&script, "/gone", real), &offered));
    trace_offer_binary(script.trace, offered);
    script_play(&script, "0 1 map /other start=0x501000 size=0x1000 offset=0x1000");
    script_apply(&script, &(struct event){EVENT_MAP, 1, 1, SCRIPT_START_NS,
                                          event_text("/bin/prog (deleted)"),
                                          .map = {0x401000, 0x1000, 0x1000, inode}});
    script_play(&script, "1 1 sample 0x501009;a");
    expect_rows(&script, "samples", "", "other:0x501008;a 1\n");
}

Test(trace_files, a_file_written_after_it_was_mapped_supplies_no_symbols)
{
    const struct {
        long written_ms;
        const char *rows;
    } cases[] = {{99, "a 1\n"}, {101, "0x401048 1\n"}, {201, "a 1\n"} /* in the future */};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        script_start(&script, 0);
        install(&script, "/bin/prog");
        set_time(&script, "/bin/prog", SCRIPT_BOOT_S + 1, cases[i].written_ms);
        script.now += 200 * NS_PER_MS;
        script_play(&script, "100 1 map /bin/prog " MAP_CODE ", 101 1 sample a");
        expect_rows(&script, "samples", "", cases[i].rows);
    }
}

Test(trace_files, anonymous_memory_over_a_files_code_is_that_code_if_it_matches)
{
    enum { CODE_OFFSET = 0x1000, ORIGINAL = 0x90, OTHER = 0xcc, UNREADABLE = -1 };
    const struct {
        bool is_library;
        int memory;
        const char *rows;
    } cases[] = {{true, ORIGINAL, "a 1\n"},
                 {true, OTHER, "jit:0x401048 1\n"},
                 {true, UNREADABLE, "jit:0x401048 1\n"},
                 {false, OTHER, "jit:0x401048 1\n"},
                 {false, UNREADABLE, "a 1\n"},
                 {false, 0, "a 1\n"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        script_start(&script, 0);
        SCOPED_MEMORY byte_vec binary = script_binary();
        uint8_t memory[0x1000];
        const Elf64_Phdr *load = (const Elf64_Phdr *)(binary.items + sizeof(Elf64_Ehdr));
        memset(binary.items + CODE_OFFSET, ORIGINAL, load->p_offset + load->p_filesz - CODE_OFFSET);
        memset(memory, cases[i].memory, sizeof memory);
        script_write_bytes(&script, "/bin/prog", bytes_of(&binary));
        if (cases[i].memory != UNREADABLE)
            script.memory = (struct stack_copy){0x401000, {memory, sizeof memory}};
        if (cases[i].is_library)
            script_play(&script, "0 1 map /first start=0x1000 size=0x100");
        /* A change of protection reports the mapping again. */
        script_play(&script, "1 1 map /bin/prog " MAP_CODE "\n"
                             "2 1 map //anon start=0x401000 size=0x1000\n"
                             "3 1 map //anon start=0x401000 size=0x1000, 4 1 sample a");
        expect_rows(&script, "samples", "", cases[i].rows);
    }
}

Test(trace_files, a_binary_rebuilt_in_place_is_reread_for_the_next_process)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 exec prog, 1 1 sample main");
    script_profile(&script);
    SCOPED_MEMORY byte_vec binary = script_binary();
    *(char *)memmem(binary.items, binary.count, "main", 4) = 'r';
    script_write_bytes(&script, "/bin/prog", bytes_of(&binary));
    set_time(&script, "/bin/prog", SCRIPT_FILES_S, 1);
    script_play(&script, "2 2 exec prog, 3 2 sample main");
    expect_rows(&script, "samples", "pid", "main pid=1 1\nrain pid=2 1\n");
}

Test(trace_files, the_warning_lists_the_four_busiest_files_and_counts_the_rest)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    install(&script, "/changed");
    install(&script, "/proc/1/exe");
    script_write_file(&script, "/damaged", "not a binary");
    script_play(&script,
                "0 1 map /z start=0x1000 size=0x100\n"
                "0 1 map /changed start=0x2000 size=0x100 inode=1\n"
                "0 1 map /damaged start=0x3000 size=0x100\n"
                "0 1 map /busy start=0x4000 size=0x100, 0 1 map /y start=0x5000 size=0x100\n"
                "0 1 map /x start=0x6000 size=0x100, 0 1 map /idle start=0x7000 size=0x100\n"
                "1 1 sample 0x1001;0x2001;0x3001;0x4001;0x4002;0x5001;0x6001 count=3");
    expect_fact(
        &script, "warning.binary",
        "names are missing: /z was not found; /busy was not found; /changed is not the "
        "build that was recorded, so it was not used; /damaged is damaged; and 2 more files");
    expect_fact(&script, "unnamed", "3");
}

Test(trace_files, a_mappings_build_id_overrides_the_one_listed_for_its_path)
{
    SCOPED_SCRIPT script;
    script_start(&script, FROM_FILE);
    assert_ok(trace_set_build_id(script.trace, "/x", "aa"));
    script_play(&script, "0 1 map /x start=0x1000 size=0x100, 1 1 sample 0x1000\n"
                         "2 2 map /x start=0x1000 size=0x100 id=bb, 3 2 sample 0x1000");
    const sp_profile *profile = script_profile(&script);
    for (size_t i = 0; i < 2; i++) {
        sp_location leaf = sp_profile_location(profile, sp_profile_sample(profile, i).stack[0]);
        cr_expect_str_eq(sp_profile_mapping(profile, leaf.mapping).build_id, i ? "bb" : "aa");
    }
}

Test(trace_files, any_memory_without_a_binary_holds_generated_code)
{
    const char *const paths[] = {"//anon",  "[anon:v8]", "/anon_hugepage", "/dev/zero",
                                 "/SYSV01", "[heap]",    "[stack]",        "/memfd:code"};
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_write_file(&script, "/tmp/perf-1.map", "1000 9000 script\n");
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        script_play(&script,
                    "0 1 map %s start=0x%zu000 size=0x1000 offset=0x50000, 1 1 sample 0x%zu008",
                    paths[i], i + 1, i + 1);
    expect_rows(&script, "samples", "", "jit:script 8\n");
    cr_expect_eq(sp_profile_mapping(script.profile, 0).offset, 0);
}

Test(trace_files, a_perf_map_in_a_pid_namespace_uses_the_inner_pid_and_outlasts_its_process)
{
    SCOPED_SCRIPT script;
    char real[PATH_MAX], moved[PATH_MAX];
    script_start(&script, 0);
    script_write_file(&script, "/proc/50/status", "Name:\tnode\nNSpid:\t50\t20\t7\nNSsid:\t1\t3\n");
    script_write_file(&script, "/proc/51/status", "NSpid:\t51\t21\t8\n");
    script_write_file(&script, "/proc/50/root/tmp/perf-7.map", "7000 10 inner\n");
    script_write_file(&script, "/proc/50/root/tmp/perf-8.map", "7000 10 child\n");
    script_write_file(&script, "/tmp/perf-7.map", "7000 10 stranger\n");
    script_play(&script, "0 50 " MAP_JIT ", 1 50 sample 0x7008, 2 51 fork 50, 3 51 sample 0x7008");
    cr_assert_eq(
        rename(script_path(&script, "/proc/50", real), script_path(&script, "/gone", moved)), 0);
    expect_rows(&script, "samples", "pid", "jit:child pid=51 1\njit:inner pid=50 1\n");
}

Test(trace_files, a_perf_map_that_is_a_link_or_another_users_is_not_read)
{
    SCOPED_SCRIPT script;
    char from[PATH_MAX], to[PATH_MAX], status[64];
    script_start(&script, 0);
    script_write_file(&script, "/one", "7000 10 linked\n");
    script_write_file(&script, "/two", "7000 10 linked\n");
    cr_assert_eq(
        symlink(script_path(&script, "/one", from), script_path(&script, "/tmp/perf-1.map", to)),
        0);
    cr_assert_eq(
        link(script_path(&script, "/two", from), script_path(&script, "/tmp/perf-2.map", to)), 0);
    /* Root's files are always trusted, so when running as root, chown the file. */
    uid_t owner = geteuid() ?: 1234;
    for (unsigned pid = 3; pid <= 4; pid++) {
        snprintf(from, sizeof from, "/tmp/perf-%u.map", pid);
        script_write_file(&script, from, "7000 10 own\n");
        cr_assert_eq(chown(script_path(&script, from, to), owner, (gid_t)-1), 0);
        snprintf(from, sizeof from, "/proc/%u/status", pid);
        snprintf(status, sizeof status, "Uid:\t5\t5\t5\t%u\nGid:\t6\t6\t6\t6\n",
                 owner + (pid == 3));
        script_write_file(&script, from, status);
    }
    for (int pid = 1; pid <= 4; pid++)
        script_play(&script, "0 %d " MAP_JIT ", 1 %d sample 0x7008", pid, pid);
    expect_rows(&script, "samples", "", "jit:0x7008 3\njit:own 1\n");
}

Test(trace_files, a_child_has_its_parents_generated_code_until_it_names_its_own_or_calls_exec)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 old\n7010 10 parents\n");
    script_write_file(&script, "/tmp/perf-2.map", "7010 10 childs\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 2 fork 1, 2 2 sample 0x7008, 2 2 sample 0x7018\n"
                         "3 3 fork 1, 4 3 exec prog, 5 3 " MAP_JIT ", 6 3 sample 0x7008\n"
                         "3 4 fork 1, 4 4 rename x unmaps, 5 4 " MAP_JIT ", 6 4 sample 0x7018");
    expect_rows(&script, "samples", "pid",
                "jit:0x7008 pid=3 1\njit:childs pid=2 1\njit:old pid=2 1\njit:parents pid=4 1\n");
}

Test(trace_files, a_perf_map_is_read_again_when_its_size_or_its_time_changes)
{
    SCOPED_SCRIPT script;
    script_start(&script, FROM_FILE);
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7008");
    expect_rows(&script, "samples", "", "jit:0x7008 1\n");
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n7000 10 late\n");
    script_play(&script, "2 1 sample 0x7008");
    expect_rows(&script, "samples", "", "jit:late 2\n");
    expect_fact(&script, "unnamed", "0");
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n7000 10 anew\n");
    set_time(&script, "/tmp/perf-1.map", SCRIPT_FILES_S, 1);
    script_play(&script, "3 1 sample 0x7008");
    expect_rows(&script, "samples", "", "jit:anew 3\n");
}

Test(trace_files, a_perf_map_may_have_prefixes_carriage_returns_and_lines_that_are_not_entries)
{
    SCOPED_SCRIPT script;
    script_start(&script, FROM_FILE);
    script_write_file(&script, "/tmp/perf-1.map",
                      "0x7000 0x10  Main.run(int)\r\n7010 10\nno line\n7020 10 unended");
    script_play(&script,
                "0 1 " MAP_JIT ", 1 1 sample 0x700f, 2 1 sample 0x7010, 3 1 sample 0x7020");
    expect_rows(&script, "samples", "", "jit:0x7010 1\njit:Main.run(int) 1\njit:unended 1\n");
}

Test(trace_files, code_that_reuses_an_address_of_a_perf_map_gets_only_its_own_samples)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7008, 2 1 sample 0x7008");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n7004 10 second\n");
    script_play(&script, "3 1 sample 0x7008 count=3");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n7004 10 second\n7000 10 idle\n");
    expect_rows(&script, "samples", "", "jit:first 2\njit:second 3\n");
}

Test(trace_files, a_line_that_is_flushed_in_two_parts_has_its_whole_name)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7018");
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n7000 10 wh");
    script_play(&script, "2 1 sample 0x7008, 3 1 sample 0x7008");
    script_write_file(&script, "/tmp/perf-1.map", "7010 10 other\n7000 10 whole\n");
    expect_rows(&script, "samples", "", "jit:other 1\njit:whole 2\n");
}

Test(trace_files, a_reused_address_in_a_finished_perf_map_is_counted_as_a_guess)
{
    SCOPED_SCRIPT script;
    script_start(&script, FROM_FILE);
    script_write_file(&script, "/tmp/perf-1.map", "7000 20 old\n7000 10 new\n7020 8 a\n7020 8 a\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7008 count=2, 2 1 sample 0x7018\n"
                         "3 1 sample 0x7020");
    expect_rows(&script, "samples", "", "jit:a 1\njit:new 2\njit:old 1\n");
    expect_fact(&script, "warning.jit-reused",
                "up to 2 samples have the wrong function: the runtime reused their address, and "
                "reported that too late");
}

Test(trace_files, reuse_in_a_perf_map_that_is_written_at_exit_is_counted_as_a_guess)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7008, 2 1 sample 0x7008, 3 1 rename x");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 old\n7000 10 new\n");
    expect_rows(&script, "samples", "", "jit:new 2\n");
    cr_expect(starts_with(script_fact(&script, "warning.jit-reused"), "up to 2 samples"));
}

Test(trace_files, each_snapshot_of_a_perf_map_names_the_time_before_it)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_play(&script, "0 1 " MAP_JIT ", 1 1 sample 0x7008, 1 1 sample 0x7018");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n7010 10 unloaded\n");
    script_play(&script, "2 1 sample 0x7008, 3 1 sample 0x7008, 4 1 sample 0x7008 count=2");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 second\n");
    expect_rows(&script, "samples", "", "jit:first 2\njit:second 3\njit:unloaded 1\n");
}

Test(trace_files, a_child_does_not_get_the_code_that_its_parent_loads_after_the_fork)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 before\n");
    script_play(&script, "0 1 " MAP_JIT ", 1 2 fork 1, 2 2 sample 0x7008");
    script_write_file(&script, "/tmp/perf-1.map", "7000 10 before\n7000 10 after\n");
    script_play(&script, "3 1 sample 0x7008, 4 2 sample 0x7004");
    expect_rows(&script, "samples", "pid", "jit:after pid=1 1\njit:before pid=2 2\n");
}

/* In the format of perf's jitdump-specification.txt. Each load is of 16 bytes at 0x7000. */
static void write_dump(const struct script *script, const char *path, size_t load_count)
{
    struct load {
        uint32_t kind, size;
        uint64_t time, ids, vma, address, code_size, index;
        char name[8];
    };
    const struct {
        uint32_t magic, version, size, machine;
        uint64_t pid, time, flags;
        struct load loads[2];
    } dump = {
        0x4a695444, 1, 40, 62,
        .loads = {{0, sizeof(struct load), SCRIPT_START_NS, 0, 0x7000, 0x7000, 16, 1, "first"},
                  {0, sizeof(struct load), SCRIPT_START_NS + 1100 * NS_PER_MS, 0, 0x7000, 0x7000,
                   16, 2, "second"}}};
    script_write_bytes(
        script, path,
        (struct bytes){(const uint8_t *)&dump, 40 + load_count * sizeof(struct load)});
}

Test(trace_files, a_jitdump_in_a_container_names_each_sample_by_its_time_even_if_written_late)
{
    SCOPED_SCRIPT script;
    script_start(&script, 0);
    write_dump(&script, "/proc/1/root/app/jit-7.dump", 1);
    script_play(&script, "0 1 map /app/jit-7.dump start=0x1000 size=0x1000, 0 1 " MAP_JIT "\n"
                         "500 1 sample 0x7008, 1500 1 sample 0x7008 count=2");
    expect_rows(&script, "samples", "", "jit:first 3\n");
    write_dump(&script, "/proc/1/root/app/jit-7.dump", 2);
    script_play(&script, "1600 1 sample 0x7008");
    expect_rows(&script, "samples", "", "jit:first 1\njit:second 3\n");
}

Test(trace_files, a_jitdump_that_lags_is_reported_unless_a_perf_map_has_the_later_code)
{
    for (int has_map = 0; has_map < 2; has_map++) {
        SCOPED_SCRIPT script;
        char path[PATH_MAX];
        script_start(&script, 0);
        write_dump(&script, "/proc/1/root/jit-1.dump", 2);
        script_path(&script, "/proc/1/root/jit-1.dump", path);
        struct stat status;
        cr_assert(stat(path, &status) == 0 && truncate(path, status.st_size - 1) == 0);
        if (has_map)
            script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n");
        script_play(&script, "0 1 map /jit-1.dump start=0x1000 size=0x1000, 0 1 " MAP_JIT "\n"
                             "500 1 sample 0x7008");
        if (has_map)
            script_write_file(&script, "/tmp/perf-1.map", "7000 10 first\n7000 10 second\n");
        script_play(&script, "1500 1 sample 0x7008 count=2");
        expect_rows(&script, "samples", "",
                    has_map ? "jit:first 1\njit:second 2\n" : "jit:first 3\n");
        expect_fact(&script, "warning.jitdump",
                    has_map ? ""
                            : "names of generated code are missing: /jit-1.dump lacks the latest "
                              "code, which its writer has not flushed");
    }
}

Test(trace_files, reuse_within_a_second_is_exact_in_a_finished_jitdump_and_else_counted)
{
    for (int is_live = 0; is_live < 2; is_live++) {
        SCOPED_SCRIPT script;
        script_start(&script, is_live ? 0 : FROM_FILE);
        write_dump(&script, "/jit-1.dump", 2);
        script_play(&script, "0 1 map /jit-1.dump start=0x1000 size=0x1000, 0 1 " MAP_JIT "\n"
                             "1050 1 sample 0x7008, 1150 1 sample 0x7008");
        expect_rows(&script, "samples", "",
                    is_live ? "jit:first 2\n" : "jit:first 1\njit:second 1\n");
        cr_expect_eq(*script_fact(&script, "warning.jit-reused") != 0, is_live);
    }
}

Test(trace_files, a_recordings_jitdump_is_found_under_the_sysroot_or_reported_missing)
{
    SCOPED_SCRIPT script;
    script_start(&script, FROM_FILE);
    write_dump(&script, "/jit-1.dump", 1);
    for (int pid = 1; pid <= 2; pid++)
        script_play(&script,
                    "0 %d map /jit-%d.dump start=0x1000 size=1, 0 %d " MAP_JIT
                    ", 1 %d sample 0x7008",
                    pid, pid, pid, pid);
    expect_rows(&script, "samples", "", "jit:0x7008 1\njit:first 1\n");
    expect_fact(&script, "warning.jitdump",
                "names of generated code are missing: /jit-2.dump was not found");
}

Test(trace_files, a_recorded_kernel_uses_kallsyms_only_if_it_is_the_running_build)
{
    const struct {
        const char *name, *id;
        uint64_t anchor;
        const char *rows;
    } cases[] = {
        {"", "abababab", 0xffffffff81000000, "ext4:in_module;kernel:one 1\n"},
        {"_stext", "abababab", 0xffffffff81000040, "ext4:in_module;kernel:one 1\n"},
        /* The kernel has moved since, and its modules have moved independently. */
        {"", "abababab", 0xffffffff80ffff80, "ext4:0xffffffffc0000007;kernel:two 1\n"},
        {"", "cdcdcdcd", 0xffffffff81000000,
         "ext4:0xffffffffc0000007;kernel:0xffffffff81000088 1\n"},
        {"", "abababab", 0, "ext4:0xffffffffc0000007;kernel:0xffffffff81000088 1\n"},
    };
    const struct {
        uint32_t name_size, size, type;
        char name[4];
        uint32_t id;
    } note = {4, 4, 3, "GNU", 0xabababab};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SCRIPT script;
        script_start(&script, FROM_FILE);
        script_write_bytes(&script, "/sys/kernel/notes",
                           (struct bytes){(const uint8_t *)&note, sizeof note});
        script_write_file(
            &script, "/proc/kallsyms",
            "ffffffff81000000 T _text\nffffffff81000040 T _stext\n"
            "ffffffff81000080 T one\nffffffff81000100 T two\nffffffff81000180 T end\n"
            "ffffffffc0000000 t in_module\t[ext4]\nffffffffc0000100 t last\t[ext4]\n");
        script_play(&script,
                    "0 -1 map [kernel.kallsyms]%s start=0xffffffff80000000 size=0x2000000 id=%s "
                    "offset=%" PRIu64 "\n"
                    "0 -1 map [ext4] start=0xffffffffc0000000 size=0x1000\n"
                    "1 1 sample 0xffffffffc0000008;0xffffffff81000088",
                    cases[i].name, cases[i].id, cases[i].anchor);
        expect_rows(&script, "samples", "", cases[i].rows);
    }
}

/* kallsyms lists `name` for a core kernel function, and also for a module's. */
static void expect_kernel_names(const char *name, const char *stack, const char *expected)
{
    SCOPED_SCRIPT script;
    SCOPED_TEXT list = {0};
    script_start(&script, 0);
    text_printf(&list,
                "ffffffff81000000 T _stext\nffffffff81000040 T %s\nffffffff81000080 T _etext\n"
                "ffffffffc0000000 t %s\t[ext4]\nffffffffc0000100 t last\t[ext4]\n",
                name, name);
    script_write_file(&script, "/proc/kallsyms", text_string(&list));
    script_write_file(&script, "/proc/sys/kernel/random/boot_id",
                      "00000000-0000-0000-0000-000000000001\n");
    script_play(&script,
                "0 -1 map [kernel.kallsyms] start=0xffffffff81000000 size=0x7f000000\n"
                "0 -1 map filter start=0xffffffffd0000000 size=0x10 function, 1 1 sample %s",
                stack);
    expect_rows(&script, "samples", "", expected);
}

Test(trace_files, only_core_kernel_symbols_are_cached_and_only_for_one_boot)
{
    SCOPED_SCRIPT caches;
    script_start(&caches, 0);
    setenv("XDG_CACHE_HOME", caches.root, true);
    expect_kernel_names("old", "kernel:a", "kernel:old 1\n");
    expect_kernel_names("new", "kernel:a", "kernel:old 1\n");
    expect_kernel_names("new", "0xffffffffc0000008", "kernel:new 1\n");
    expect_kernel_names("new", "0xffffffffd0000008", "filter:filter 1\n");
}
