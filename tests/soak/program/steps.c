#include "steps.h"

#include "truth.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define MAX_STEPS 16

static struct step {
    const char *name;
    measured_function *function;
    int64_t length;
} steps[MAX_STEPS];
static size_t step_count;

static _Thread_local volatile int64_t handler_length;
static int64_t asked_length;

COMPUTING(compute_a)
COMPUTING(compute_b)
COMPUTING(compute_c)
COMPUTING(compute_d)
COMPUTING(in_handler)
COMPUTING(answer)

INLINED void read_random_bytes(void)
{
    char bytes[2048];
    require(getrandom(bytes, sizeof bytes, 0) == sizeof bytes, "getrandom");
}

MEASURED void call_kernel(struct call *call)
{
    begin(call);
    repeat(call, read_random_bytes);
    end(call);
}

INLINED void sleep_once(struct call *call)
{
    begin(call);
    require(!nanosleep(&(struct timespec){.tv_nsec = call->length}, NULL), "nanosleep");
    end(call);
}

MEASURED void sleep_a(struct call *call)
{
    sleep_once(call);
}

MEASURED void sleep_b(struct call *call)
{
    sleep_once(call);
}

MEASURED void hold_lock(struct call *call)
{
    begin(call);
    require(!pthread_mutex_lock(shared_lock()), "lock");
    repeat(call, count_up);
    require(!pthread_mutex_unlock(shared_lock()), "unlock");
    end(call);
}

static void handle(int number)
{
    (void)number;
    measure("in_handler", in_handler, handler_length);
}

MEASURED void raise_signal(struct call *call)
{
    begin(call);
    handler_length = call->length;
    require(!raise(SIGUSR1), "raise");
    end(call);
}

INLINED void use_plugin(struct call *call, const char *path, const char *name)
{
    begin(call);
    void *plugin = dlopen(path, RTLD_NOW);
    require(plugin, path);
    measure(name, (measured_function *)dlsym(plugin, name), call->length);
    require(!dlclose(plugin), "dlclose");
    end(call);
}

MEASURED void use_plugin_a(struct call *call)
{
    use_plugin(call, "./plugin_a.so", "plugin_a_hot");
}

MEASURED void use_plugin_b(struct call *call)
{
    use_plugin(call, "./plugin_b.so", "plugin_b_hot");
}

static void send_length(int64_t length)
{
    require(write(REQUESTS_OUT, &length, sizeof length) == sizeof length, "write");
}

MEASURED void ask_by_pipe(struct call *call)
{
    begin(call);
    send_length(call->length);
    char reply;
    require(read(REPLIES_IN, &reply, 1) == 1, "read");
    end(call);
}

MEASURED void await_asker(struct call *call)
{
    begin(call);
    require(read(REQUESTS_IN, &asked_length, sizeof asked_length) == sizeof asked_length, "read");
    end(call);
}

static void open_pipe(int in, int out)
{
    int ends[2];
    require(!pipe2(ends, O_CLOEXEC) && dup2(ends[0], in) == in && dup2(ends[1], out) == out,
            "pipe");
    close(ends[0]);
    close(ends[1]);
}

void open_pipes(void)
{
    open_pipe(REQUESTS_IN, REQUESTS_OUT);
    open_pipe(REPLIES_IN, REPLIES_OUT);
}

void answer_requests(void)
{
    for (;;) {
        measure("await_asker", await_asker, 0);
        if (!asked_length)
            return;
        measure("answer", answer, asked_length);
        require(write(REPLIES_OUT, "", 1) == 1, "write");
    }
}

void stop_answering(void)
{
    send_length(0);
}

void steps_prepare(char **words)
{
    require(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL), "sigaction");
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        require(equals && step_count < MAX_STEPS, *words);
        struct step *step = &steps[step_count++];
        step->name = strndup(*words, (size_t)(equals - *words));
        step->function = (measured_function *)dlsym(RTLD_DEFAULT, step->name);
        step->length = 1000 * strtoll(equals + 1, NULL, 10);
        require(step->function, *words);
    }
}

void steps_run(void)
{
    for (size_t i = 0; i < step_count; i++)
        measure(steps[i].name, steps[i].function, steps[i].length);
}
