/* How frames are grouped into rows, how rows are named, and who owns their code. */
#include "sketch.h"

#include "libsample/analysis/quality/blind_spots.h"
#include "libsample/analysis/select/ownership.h"
#include "libsample/analysis/timeline/activity.h"
#include "libsample/analysis/timeline/lock_kinds.h"
#include "libsample/profile/conventions.h"

#define BASE "pprof::base=true"

Test(rows, merge_frames_of_one_function_but_not_of_equal_names)
{
    static const struct {
        int granularity;
        const char *first, *second, *rows;
    } cases[] = {
        {BY_FUNCTION, "f file=a.h", "f file=a.c start=3", "f=3/3"},
        {BY_FUNCTION, "f file=a.c start=3", "f file=a.c start=9", "f=3/3"},
        {BY_FUNCTION, "f file=a.c start=3", "f file=b.c start=3", "f (b.c)=2/2, f (a.c)=1/1"},
        {BY_FUNCTION, "f file=/x/one/s/a.c start=3", "f file=/x/two/s/a.c start=3",
         "f (two/s/a.c)=2/2, f (one/s/a.c)=1/1"},
        {BY_FUNCTION, "f in=/a/x.so", "f in=/a/y.so", "f (y.so)=2/2, f (x.so)=1/1"},
        {BY_FUNCTION, "f file=a.c start=3 in=/a/x.so", "f file=a.c start=3 in=/b/x.so",
         "f (b/x.so)=2/2, f (a/x.so)=1/1"},
        {BY_FUNCTION, "g in=/x.so>f file=a.h start=3", "h in=/y.so>f file=a.h start=3",
         "f=3/3, h=0/2, g=0/1"},
        {BY_FUNCTION, "g in=/x.so>f file=a.h start=3", "f file=a.h start=3 in=/y.so",
         "f=3/3, g=0/1"},
        {BY_FUNCTION, "g in=/x.so>f file=a.h start=3", "f in=[kernel]",
         "f=2/2, f (a.h)=1/1, g=0/1"},
        {BY_FUNCTION, "g in=/x.so>f file=a.h start=3", "f in=/y.so",
         "f (y.so)=2/2, f (x.so)=1/1, g=0/1"},
        {BY_FUNCTION, "f symbol=f.scope=A", "f symbol=f.scope=B", "f (B)=2/2, f (A)=1/1"},
        {BY_FUNCTION, "f symbol=f.scope=A", "f", "f (prog)=2/2, f (A)=1/1"},
        {BY_FUNCTION, "f symbol=_ZN1f17h0123456789abcdefE", "f symbol=_ZN1f17hfedcba9876543210E",
         "f (hfedcba98)=2/2, f (h01234567)=1/1"},
        {BY_FUNCTION, "f file=a.rs symbol=_ZN1f17h0123456789abcdefE",
         "f file=a.rs symbol=_ZN1f17hfedcba9876543210E", "f=3/3"},
        {BY_FUNCTION, " symbol=_Z1f", "? at=0x2a0", "prog+0x2a0=2/2, _Z1f=1/1"},
        {BY_FUNCTION, "? in=", "", "[no stack]=2/2, 0x10000=1/1"},
        {BY_LINE, "f line=4 symbol=f.scope=A", "f line=4 symbol=f.scope=B", "f=3/3"},
        {BY_LINE, "f line=4 file=a.c", "f line=5 file=b.c", "f=2/2, f=1/1"},
        {BY_LINE, "f line=4 file=a.c", "f line=4 file=b.c", "f (b.c)=2/2, f (a.c)=1/1"},
        {BY_FILE, "f file=/s/a.c;g file=/s/a.c", "h;[kernel]",
         "[kernel]=2/2, /s/a.c=1/1, prog=0/2"},
        {BY_LIBRARY, "f;g in=/lib/x.so", "h;k in=", "[unknown]=2/2, x.so=1/1, prog=0/3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_rows(&(struct sketch){{{cases[i].first, {1}}, {cases[i].second, {2}}}},
                    (struct view_options){{.granularity = cases[i].granularity}}, cases[i].rows);
}

Test(rows, with_equal_names_are_selected_by_their_full_names)
{
    static const struct sketch sketch = {{{"f file=a.c start=3", {1}},
                                          {"f file=b.c start=3", {2}},
                                          {"f file=b.c start=3 in=/x.so", {4}}}};
    expect_rows(&sketch, (struct view_options){.filters.focus = "f (a.c)"}, "f=1/1");
    expect_rows(&sketch, (struct view_options){.filters.show = "f (b.c, x.so)"}, "f=4/4");
    expect_rows(&sketch, (struct view_options){.filters.ignore = "f (b.c, prog)"},
                "f (b.c)=4/4, f (a.c)=1/1");
}

Test(rows, of_a_difference_merge_the_builds_and_rank_by_magnitude)
{
    static const struct sketch sketch = {{{"f file=/new/a.c start=1 in=/new/prog", {5}},
                                          {"f file=/old/a.c start=2 in=/old/prog", {-3}, BASE},
                                          {"g file=/old/b.c start=2 in=/old/prog", {-9}, BASE}}};
    expect_rows(&sketch, (struct view_options){0}, "g=-9/-9, f=2/2");
    expect_rows(&sketch, (struct view_options){{.granularity = BY_FILE}},
                "/old/b.c=-9/-9, /new/a.c=2/2");
    expect_rows(&sketch, (struct view_options){{.granularity = BY_LIBRARY}}, "prog=-7/-7");
}

/* Each word of `values` replaces the %s in `frame`. */
static void expect_hidden(const char *frame, const char *values, bool is_hidden)
{
    SCOPED_MEMORY char *copy = strdup(values);
    for (char *rest = copy, *value; (value = strsep(&rest, " "));) {
        SCOPED_TEXT stack = {0};
        SCOPED(view_free) struct view view = {0};
        const char *mark = strstr(frame, "%s");
        text_printf(&stack, "script in=[jit];%.*s%s%s", (int)(mark - frame), frame, value,
                    mark + 2);
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){
            {{text_string(&stack), {1}}, {"runtime.main file=runtime/proc.go", {1}}}});
        assert_ok(view_open(&view, profile, &(struct view_options){.filters.mine = true}));
        cr_expect_eq(stacks_sample(&view.stacks, 0).depth, is_hidden ? 1 : 2, "%s", value);
    }
}

Test(ownership, of_libraries_depends_on_folder_or_name)
{
    expect_hidden("f in=%s",
                  "[vdso] /usr/lib/z.so /usr/lib64/z.so.1 /usr/lib32/z.so /lib/z.so /o/libc.so.6 "
                  "/o/libstdc++.so /o/libc++.so /o/libgcc_s.so /o/libgomp.so /o/libomp.so "
                  "/o/libgfortran.so /o/ld-linux.so /o/ld-musl.so /o/libsample-heap-1.so /o/nodejs "
                  "/o/python /o/java /o/jvm/z.so /o/libnode.so /o/libjava.so /o/libjli.so "
                  "/o/site-packages/z.so",
                  true);
    expect_hidden("f in=%s", "/usr/local/lib/z.so /usr/lib/z.so.d/tool /me/lib/z.so /o/nodes",
                  false);
}

Test(ownership, of_functions_depends_on_file_or_else_by_name)
{
    expect_hidden("f file=%s",
                  "/usr/local/include/a.h /usr/lib/a.h /usr/share/go-1/a.go /usr/local/go/a.go "
                  "/rust/deps/a.rs /o/lib/gcc/a.h /o/lib/clang/a.h /o/rustlib/src/a.rs "
                  "_cgo_gotypes.go net/http/a.go sync/atomic/asm.s",
                  true);
    expect_hidden("f file=%s", "/me/usr/include/a.h me/net/a.go net/a.c", false);
    expect_hidden("%s",
                  "[plt] _start __gnu_cxx::f core::f alloc::f <std::f <alloc::f fpc_f FPC_F "
                  "SYSTEM_$F SYSTEM$F runtime.f x_cgo_f _cgo_f crosscall2",
                  true);
    expect_hidden("%s", "_started my::std::f Builtin:f", false);
    expect_hidden("%s in=[jit]",
                  "BytecodeHandler:f Stub:f Handler:f RegExp:f RegExp.f f:/lib/python2.7/a.py "
                  "f:/lib64/python3.9/a.py f:/dist-packages/a.py f:/share/nodejs/a.js",
                  true);
}

Test(ownership, in_a_jvm_depends_on_package)
{
    static const struct ownership jvm = {.has_jit = true, .has_java = true};
    static const char *const runtimes[] = {"void javax.A.f()",   "void jdk.A.f()",
                                           "void sun.A.f()",     "void com.sun.A.f()",
                                           "void kotlin.A.f()",  "void scala.A.f()",
                                           "stub for(java.lang)"},
                             *const users[] = {"java.lang.String com.me.A.f()", "JS:*f", "JS:~f",
                                               "JS:^f", "JS:+f"};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        cr_expect(is_runtime_jit_code(&jvm, &(sp_function){runtimes[i], "", ""}, "[jit]"), "%s",
                  runtimes[i]);
    for (size_t i = 0; i < COUNT_OF(users); i++)
        cr_expect_not(is_runtime_jit_code(&jvm, &(sp_function){users[i], "", ""}, "[jit]"), "%s",
                      users[i]);
}

Test(ownership, chooses_the_representative_frame_of_a_stack)
{
    static const char *const cases[][2] = {
        {"main;f;g in=/lib/z.so;malloc in=/lib/libc.so.6", "f"},
        {"f in=/lib/z.so;g in=/lib/z.so;malloc in=/lib/libc.so.6", "g"},
        {"[truncated];read in=/lib/libc.so.6;sys_read in=[kernel.kallsyms]", "read"},
        {"main;poll in=/o/driver.ko;[unsampled]", "main"},
        {"[truncated];[kernel]", "[kernel]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){{{cases[i][0], {1}}}});
        SCOPED(stacks_free) struct stacks stacks = {0};
        SCOPED_MEMORY id_vec frames = {0};
        sp_sample sample = sp_profile_sample(profile, 0);
        assert_ok(stacks_build(profile, &(struct stack_options){0}, &stacks));
        assert_ok(stacks_expand(&stacks, &sample, &frames));
        uint32_t frame = representative_frame(&(struct ownership){0}, &stacks, &frames);
        cr_expect_str_eq(stacks.rows.items[stacks.frames.items[frame].row].name, cases[i][1]);
    }
}

Test(blind_spots, could_hide_any_function_unless_they_lie_in_a_system_library)
{
    static const char *const stacks[] = {"f",
                                         "f;[kernel]",
                                         "?;f",
                                         "f;? in=/lib/z.so",
                                         "",
                                         "[truncated];f",
                                         "[kernel]",
                                         "f;[unsampled]",
                                         "f;[unknown]",
                                         "f;?"};
    enum { PLACED = 4 };
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        SCOPED_PROFILE *profile = sketch_profile(&(struct sketch){{{stacks[i], {1}}}});
        sp_sample sample = sp_profile_sample(profile, 0);
        cr_expect_eq(has_incomplete_stack(profile, &sample), i >= PLACED, "%s", stacks[i]);
    }
}

Test(lock_kinds, depend_on_the_innermost_known_frame_or_else_the_shape)
{
    static const struct {
        const char *kind, *labels, *stacks;
    } cases[] = {
        {"mutex", NULL,
         "__lll_lock_wait std::sys::sync::mutex::futex::Mutex::lock gomp_mutex_lock "
         "GOMP_critical_start runtime.lock2 pthread_cond_wait;pthread_mutex_lock "
         "take_gil;pthread_mutex_lock f>pthread_mutex_lock>g "
         "pthread_mutex_lock;a;a;a;a;a;a;a;a;a;a;a"},
        {"rwlock", NULL, "std::sys::sync::rwlock::futex::RwLock::write"},
        {"semaphore", NULL, "sem_timedwait sem_clockwait"},
        {"GIL", NULL, "take_gil;pthread_cond_timedwait"},
        {"", NULL,
         "renamed Parker::park runtime.notesleep GOMP_barrier pthread_join "
         "pthread_mutex_lock;a;a;a;a;a;a;a;a;a;a;a;a"},
        {"futex", LABEL_LOCK_SHAPE "=" SHAPE_OF_MUTEX, "renamed"},
        {"rwlock", LABEL_LOCK_SHAPE "=" SHAPE_OF_RWLOCK, "renamed"},
        {"", LABEL_LOCK_SHAPE "=" SHAPE_OF_MUTEX, "pthread_cond_wait pthread_barrier_wait"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MEMORY char *copy = strdup(cases[i].stacks);
        for (char *rest = copy, *stack; (stack = strsep(&rest, " "));) {
            SCOPED_PROFILE *profile =
                sketch_profile(&(struct sketch){{{stack, {1}, cases[i].labels}}});
            sp_sample wait = sp_profile_sample(profile, 0);
            cr_expect_str_eq(lock_kind_of(profile, &wait), cases[i].kind, "%s", stack);
        }
    }
}

Test(lane_labels, have_the_input_file_of_a_main_thread)
{
    static const struct {
        struct lane lane;
        const char *label;
    } cases[] = {
        {{"", "cc", "./cc.sh -I../x.y a.o b.so c.d 1.5 v.x/y 'src/d.c' e.c", 7, 7}, "cc d.c"},
        {{"", "cc", "cc d.c", 7, 8}, "cc"},
        {{"", "", "", 7, 8}, "[unnamed]"},
        {{"", "", "", 0, 0}, "[no thread]"},
    };
    SCOPED(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(lane_label(&arena, &cases[i].lane), cases[i].label);
}
