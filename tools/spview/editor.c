#include "editor.h"

#include "screen.h"

#include "libsample/analysis/report/totals.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static sp_error *find_line(const struct browser *browser, struct line_total *found)
{
    const struct entry *entry = browser_entry(browser);
    uint32_t function = browser_function(browser);
    *found = (struct line_total){.file = entry->file ?: "", .line = entry->line};
    if (function == NO_ID || entry->is_line)
        return NULL;
    SCOPED_MEMORY line_total_vec lines = {0};
    TRY(totals_by_line_of(&browser->view.stacks, function, &lines));
    vec_each (line, &lines)
        if (line->line > 0 && llabs(line->total.inclusive) > llabs(found->total.inclusive))
            *found = *line;
    return NULL;
}

/* $EDITOR may contain options, so a shell evaluates it. The file name is never evaluated. */
static sp_error *run_editor(const char *path, int64_t line)
{
    const char *script = "trap : INT QUIT; eval \"${EDITOR:-${VISUAL:-vi}}\" '\"$@\"' </dev/tty";
    char position[24];
    SCOPED_TEXT file = {0};
    snprintf(position, sizeof position, "+%" PRId64, line);
    text_printf(&file, "%s%s", *path == '/' ? "" : "./", path);
    TRY(text_check(&file));
    const char *arguments[] = {"sh", "-c", script, "sh", position, text_string(&file), NULL};
    pid_t pid;
    int status = 0;
    errno = posix_spawn(&pid, "/bin/sh", NULL, NULL, (char *const *)arguments, environ);
    if (errno)
        return error_system("cannot run /bin/sh");
    /* Ctrl-C and Ctrl-\ belong to the editor while it runs. */
    struct sigaction ignored = {.sa_handler = SIG_IGN}, on_interrupt, on_quit;
    sigaction(SIGINT, &ignored, &on_interrupt);
    sigaction(SIGQUIT, &ignored, &on_quit);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    sigaction(SIGINT, &on_interrupt, NULL);
    sigaction(SIGQUIT, &on_quit, NULL);
    return status ? error_argument("the editor %s; check $EDITOR",
                                   WIFEXITED(status) && WEXITSTATUS(status) == 127 ? "was not found"
                                                                                   : "failed")
                  : NULL;
}

sp_error *edit_line(struct browser *browser)
{
    struct line_total line;
    const struct source_text *source;
    TRY(find_line(browser, &line));
    if (!*line.file || line.line <= 0)
        return error_argument("there is no source line under the cursor");
    TRY(sources_get(&browser->page.sources, line.file, &source));
    const char *path = source->found ? source->found : source->path;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return error_argument("%s was not found; give its folder with --source-path",
                              base_name(path));
    screen_suspend();
    sp_error *error = run_editor(path, line.line);
    screen_resume();
    return error;
}
