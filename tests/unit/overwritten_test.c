/* A module whose file changes while in use: a copy of this program, padded so that it is mapped. */
#include "machine_code.h"

#include "libsample/unwind/rules.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void __lsan_disable(void) __attribute__((weak));

enum { PADDING = 5 << 20, ADDRESSES = 300 };

struct subject {
    char path[40];
    int fd;
    byte_vec contents;
    struct search_paths paths;
    struct module *module;
};

static void subject_free(struct subject *subject)
{
    module_release(&subject->module);
    vec_free(&subject->contents);
    unlink(subject->path);
    close(subject->fd);
}

static void subject_open(struct subject *subject)
{
    *subject = (struct subject){.path = "/tmp/libsample-overwritten-XXXXXX"};
    subject->fd = mkstemp(subject->path);
    byte_vec *contents = &subject->contents;
    assert_ok(read_regular("/proc/self/exe", UINT32_MAX, contents));
    cr_assert_eq(write(subject->fd, contents->items, contents->count), (ssize_t)contents->count);
    cr_assert_eq(ftruncate(subject->fd, (off_t)contents->count + PADDING), 0);
    /* Some file systems would give a change in the same tick the same time. */
    usleep(12000);
    struct elf_file *file;
    assert_ok(elf_file_open(subject->path, &file));
    cr_assert(elf_file_may_change(file));
    assert_ok(module_new(MODULE_FILE, subject->path, "", &subject->paths, &subject->module));
    module_attach(subject->module, file);
}

#define SCOPED_SUBJECT SCOPED(subject_free) struct subject

/* The function's symbol, or "". */
static const char *name_of(const struct subject *subject, uint64_t address)
{
    SCOPED_MEMORY source_frame_vec frames = {0};
    union unwind_rule_buffer buffer;
    SCOPED(follower_free) struct follower follower = {.arch = arch_host()};
    SCOPED(decoded_code_free) struct decoded_code decoded = {0};
    struct rule_request request = {subject->module, address, true, &follower,
                                   module_code_source(subject->module, &decoded)};
    assert_ok(rule_for_address(&request, &buffer.rule));
    assert_ok(module_symbolize(subject->module, address, &frames));
    return frames.count ? vec_last(&frames)->system_name : "";
}

/* Evenly spaced addresses, some of which fall between functions. */
static const char *name_at(const struct subject *subject, size_t index)
{
    const struct elf_file *file = subject->module->elf;
    uint64_t step = (file->code_end - file->code_start) / ADDRESSES;
    return name_of(subject, file->code_start + step * index);
}

/* Leaves a valid file of the same size, in which many names differ. */
static void change_names(struct subject *subject)
{
    struct elf_file *file = subject->module->elf;
    const char *const sections[] = {".strtab", ".debug_str"};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct elf_section *section = elf_section_named(file, sections[i]);
        uint8_t *text = section ? subject->contents.items + section->header.sh_offset : NULL;
        for (size_t at = 0; section && at < section->size; at++)
            text[at] = text[at] == '_' ? '%' : text[at];
    }
    cr_assert_gt(pwrite(subject->fd, subject->contents.items, subject->contents.count, 0), 0);
}

static void cut(struct subject *subject)
{
    cr_assert_eq(ftruncate(subject->fd, 0), 0);
}

static void change_names_and_restore_the_time(struct subject *subject)
{
    struct timespec then = subject->module->elf->status.st_mtim;
    change_names(subject);
    cr_assert_eq(futimens(subject->fd, (struct timespec[]){then, then}), 0);
}

static void change_names_after_unlinking(struct subject *subject)
{
    unlink(subject->path);
    change_names(subject);
}

static void (*const changes[])(struct subject *) = {
    cut, change_names, change_names_and_restore_the_time, change_names_after_unlinking};

Test(overwritten, earlier_names_stay_valid_and_no_new_ones_are_read)
{
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        SCOPED_SUBJECT subject;
        subject_open(&subject);
        const char *early = name_of(&subject, own_address(subject.module, subject_open));
        cr_assert(equal(early, "subject_open") && !module_problem(subject.module));
        changes[i](&subject);
        for (size_t at = 0; at < ADDRESSES; at++)
            cr_assert_null(strchr(name_at(&subject, at), '%'));
        cr_assert_str_eq(early, "subject_open");
        cr_assert_not_null(strstr(module_problem(subject.module), "was overwritten"));
    }
}

Test(overwritten, is_not_reported_after_rename_chmod_or_unlink)
{
    SCOPED_SUBJECT subject;
    subject_open(&subject);
    char moved[64];
    snprintf(moved, sizeof moved, "%s.moved", subject.path);
    cr_assert_eq(fchmod(subject.fd, 0400), 0);
    cr_assert_not(elf_file_was_overwritten(subject.module->elf));
    cr_assert_eq(fchmod(subject.fd, 0600) | rename(subject.path, moved), 0);
    cr_assert_not(elf_file_was_overwritten(subject.module->elf));
    cr_assert_eq(unlink(moved), 0);
    cr_assert_str_eq(name_of(&subject, own_address(subject.module, subject_open)), "subject_open");
    cr_assert_null(module_problem(subject.module));
}

Test(overwritten, gives_no_code_no_rule_and_no_variable)
{
    SCOPED_SUBJECT subject;
    subject_open(&subject);
    struct module *module = subject.module;
    uint64_t code = own_address(module, cut), data = own_address(module, changes);
    SCOPED_TEXT before = {0}, after = {0};
    union unwind_rule_buffer buffer;
    uint8_t room[4];
    bool found;
    assert_ok(module_variable(module, data, &before));
    cr_assert(module_code(module, code, room, sizeof room).size && before.chars.count);
    cr_assert_eq(futimens(subject.fd, NULL), 0);
    cr_expect_eq(module_code(module, code, room, sizeof room).size, 0);
    assert_ok(module_rule(module, arch_host(), code, &buffer.rule, &found));
    cr_expect(found && buffer.rule.kind == RULE_NONE);
    assert_ok(module_variable(module, data + 1, &after));
    cr_expect_eq(after.chars.count, 0);
}

Test(overwritten, a_debug_file_is_named_as_the_cause)
{
    SCOPED_SUBJECT subject;
    subject_open(&subject);
    const char *named = subject.path;
    struct search_paths paths = {.binaries = {&named, 1}};
    SCOPED(module_release) struct module *stripped = own_module();
    stripped->paths = &paths;
    vec_each (section, &stripped->elf->sections)
        if (starts_with(section->name, ".debug") || section->header.sh_type == SHT_SYMTAB)
            *section = (struct elf_section){.name = ""};
    SCOPED_MEMORY source_frame_vec frames = {0};
    assert_ok(module_symbolize(stripped, own_address(stripped, cut), &frames));
    cr_assert(frames.count && equal(vec_last(&frames)->name, "cut") && !module_problem(stripped));
    change_names(&subject);
    assert_ok(module_symbolize(stripped, own_address(stripped, own_module), &frames));
    cr_assert(frames.count == 1 && equal(frames.items->name, "own_module") && !frames.items->line);
    const char *problem = module_problem(stripped);
    cr_expect(problem && strstr(problem, named) && strstr(problem, "was overwritten"));
}

struct saboteur {
    struct subject *subject;
    void (*change)(struct subject *);
    useconds_t delay;
};

static void *sabotage(void *context)
{
    const struct saboteur *saboteur = context;
    usleep(saboteur->delay);
    saboteur->change(saboteur->subject);
    return NULL;
}

Test(overwritten, at_any_moment_gives_no_name_from_the_new_contents)
{
    /* Memory that a guarded crash abandons is never freed. */
    if (__lsan_disable)
        __lsan_disable();
    struct random random = {1};
    size_t turns = __lsan_disable ? 8 : 24; /* a sanitized subject is slow to copy */
    for (size_t turn = 0; turn < turns; turn++) {
        SCOPED_SUBJECT subject;
        subject_open(&subject);
        struct saboteur saboteur = {&subject, changes[turn % 2],
                                    (useconds_t)(random_next(&random) % 8000)};
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, sabotage, &saboteur), 0);
        const char *names[ADDRESSES];
        for (size_t at = 0; at < ADDRESSES; at++)
            names[at] = name_at(&subject, at);
        pthread_join(thread, NULL);
        for (size_t at = 0; at < ADDRESSES; at++)
            cr_assert_null(strchr(names[at], '%'));
    }
}
