/* Reading /proc, and synthesizing events from it. */
#include "recorder_rig.h"

#include "libsample/record/os/procfs.h"
#include "libsample/record/synthesize.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

Test(procfs, each_field_of_stat_is_found_by_its_number_after_any_name)
{
    SCOPED_TEXT line = {0};
    struct task_status status;
    int64_t tick = NS_PER_S / sysconf(_SC_CLK_TCK);
    text_add(&line, "1 (a) R (b c) D");
    for (int field = 4; field <= 52; field++)
        text_printf(&line, " %d", field == 8 || field == 19 ? -field : field);
    cr_assert(task_status_parse(text_string(&line), &status));
    cr_assert_str_eq(status.name, "a) R (b c");
    cr_assert(status.state == 'D' && status.parent == 4 && status.thread_count == 20);
    cr_assert(status.memory_size == 23 && status.cpu == 39);
    const struct usage own = {14 * tick, 15 * tick, 10, 12},
                       children = {16 * tick, 17 * tick, 11, 13};
    cr_assert_arr_eq(&status.own, &own, sizeof own);
    cr_assert_arr_eq(&status.children, &children, sizeof children);
    cr_assert_not(task_status_parse("1 (cut)", &status) || task_status_parse("", &status));
}

Test(procfs, usage_is_added_and_subtracted_field_by_field)
{
    struct rusage given = {.ru_utime = {1, 2}, .ru_stime = {3, 4}, .ru_minflt = 5, .ru_majflt = 6};
    const struct usage a = {10, 200, 3000, 40000}, b = {1, 2, 3, 4};
    const struct usage found[] = {usage_of_rusage(&given), usage_plus(a, b), usage_since(a, b),
                                  usage_since(b, a)},
                       expected[] = {{1000002000, 3000004000, 5, 6},
                                     {11, 202, 3003, 40004},
                                     {9, 198, 2997, 39996},
                                     {0}};
    cr_assert_arr_eq(found, expected, sizeof expected);
}

Test(procfs, process_usage_is_exact_and_includes_children_only_on_request)
{
    uint32_t pid = start_idler(), self = (uint32_t)getpid();
    struct usage usage, own, family;
    struct rusage children;
    int64_t exact = 0;
    cr_assert(usage_of_process(pid, false, &usage) && process_cpu_time(pid, &exact));
    cr_assert(exact > 0 && usage_total(usage) == exact);
    end_child(pid);
    cr_assert(!usage_of_process(pid, false, &usage) && usage_total(usage) == exact);
    getrusage(RUSAGE_CHILDREN, &children);
    cr_assert(usage_of_process(self, false, &own) && usage_of_process(self, true, &family));
    cr_assert(children.ru_minflt > 0 &&
              family.minor_faults >= own.minor_faults + children.ru_minflt);
}

Test(procfs, a_status_field_is_matched_by_its_whole_name)
{
    uint32_t self = (uint32_t)getpid();
    umask(027);
    prctl(PR_SET_NAME, "Pid: 1");
    cr_assert(task_status_field(self, "Pid", 10) == self &&
              task_status_field(self, "Umask", 8) == 027);
    cr_assert(!task_status_field(self, "Tg", 10) && !task_status_field(ABSENT_ID, "Pid", 10));
    cr_assert(kernel_setting("kernel/none", -7) == -7 &&
              kernel_setting("kernel/pid_max", 0) > self);
}

Test(procfs, descendants_are_of_any_depth_and_never_a_root)
{
    SCOPED_MEMORY id_vec pids = {0};
    uint32_t child, roots[] = {(uint32_t)getpid(), start_idle_parent(&child)};
    assert_ok(list_descendants(&(id_vec){roots, 1, 1}, &pids));
    cr_assert(pids.count == 2 && ids_contain(&pids, roots[1]) && ids_contain(&pids, child));
    assert_ok(list_descendants(&(id_vec){roots, 2, 2}, &pids));
    cr_assert(pids.count == 3 && pids.items[2] == child);
}

/* cat blocks on its input before it comes to the other words. */
static void assert_command_line(char *const *words, const char *expected)
{
    SCOPED_TEXT line = {0};
    int input[2];
    cr_assert(pipe(input) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input[0], STDIN_FILENO);
        execvp("cat", words);
        _exit(1);
    }
    wait_until_in_call((uint32_t)pid, SYS_read);
    assert_ok(read_command_line((uint32_t)pid, (uint32_t)pid, &line));
    end_child((uint32_t)pid);
    cr_assert_str_eq(text_string(&line), expected);
}

Test(procfs, command_lines_are_quoted_and_truncated_but_titles_are_not_quoted)
{
    char word[5000] = {0}, cut[5000] = "cat - ";
    assert_command_line((char *[]){"cat", "-", "two words", "", "end", NULL},
                        "cat - 'two words' '' end");
    assert_command_line((char *[]){"server: worker 1   ", NULL}, "server: worker 1");
    memset(word, 'x', sizeof word - 1);
    memset(cut + strlen(cut), 'x', 4096 - strlen(cut));
    memset(cut + 4096, '.', 3);
    assert_command_line((char *[]){"cat", "-", word, NULL}, cut);
}

Test(procfs, a_stack_is_copied_as_far_as_it_is_mapped)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t buffer[64],
        *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[page - 1] = 7;
    mprotect(pages + page, page, PROT_NONE);
    uint64_t end = (uintptr_t)pages + page;
    struct bytes copy = read_stack((uint32_t)getpid(), end - 16, buffer, sizeof buffer);
    cr_assert(copy.size == 16 && copy.data[15] == 7);
    cr_assert_eq(read_stack((uint32_t)getpid(), end, buffer, sizeof buffer).size, 0);
}

static size_t mappings_at(const struct rig *rig, uintptr_t address)
{
    size_t count = 0;
    vec_each (event, &rig->posted)
        count += (*event)->kind == EVENT_MAP && address - (*event)->map.start < (*event)->map.size;
    return count;
}

Test(synthesize, a_process_is_reset_before_its_threads_and_mappings_are_posted)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    uint32_t pid = start_idler();
    assert_ok(synthesize_process(rig.recorder, pid, 5));
    cr_assert_gt(rig_take_posted(&rig), 3);
    struct event **events = rig.posted.items;
    cr_assert(events[0]->kind == EVENT_NAME && events[0]->name.drops_mappings);
    cr_assert(events[1]->kind == EVENT_EXISTING_THREAD && events[2]->kind == EVENT_NAME);
    cr_assert(equal((const char *)events[2]->text.data, "idler") &&
              !events[2]->name.drops_mappings);
    cr_assert(mappings_at(&rig, (uintptr_t)start_idler) == 1 &&
              !mappings_at(&rig, (uintptr_t)&pid));
    vec_each (event, &rig.posted)
        cr_assert((*event)->pid == pid && (*event)->tid == pid && (*event)->time == 5);
    kill_child(pid);
    assert_ok(synthesize_process(rig.recorder, pid, 6));
    cr_assert(rig_take_posted(&rig) == 1 && rig.posted.items[0]->name.drops_mappings);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

Test(synthesize, each_thread_gets_its_own_name_and_mappings_are_posted_once)
{
    SCOPED_RIG rig;
    rig_init(&rig);
    SCOPED_MEMORY id_vec threads = {0};
    pthread_t thread;
    uint32_t self = (uint32_t)getpid();
    /* A thread starts with the name of the one that made it. */
    cr_assert(!pthread_setname_np(pthread_self(), "worker") &&
              !pthread_create(&thread, NULL, idle, NULL) &&
              !pthread_setname_np(pthread_self(), "boss"));
    assert_ok(list_tasks(self, &threads));
    assert_ok(synthesize_process(rig.recorder, self, 5));
    rig_take_posted(&rig);
    size_t workers = 0;
    vec_each (event, &rig.posted)
        workers += (*event)->kind == EVENT_NAME && (*event)->pid == self && (*event)->tid != self &&
                   equal((const char *)(*event)->text.data, "worker");
    cr_assert(workers == 1 && rig_count(&rig, EVENT_EXISTING_THREAD) == threads.count);
    cr_assert_eq(mappings_at(&rig, (uintptr_t)idle), 1);
}

Test(procfs, a_task_that_is_gone_reads_as_a_zombie_without_an_inner_id)
{
    uint32_t pid = (uint32_t)getpid(), tid = (uint32_t)gettid();
    cr_assert_eq(task_state(pid, tid), 'R');
    cr_assert_eq(task_inner_id(pid, tid, 0), tid);
    cr_assert_eq(task_state(pid, PID_MAX_LIMIT), 'Z');
    cr_assert_eq(task_inner_id(pid, PID_MAX_LIMIT, 7), 7);
}
