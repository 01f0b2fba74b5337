#include "script_files.h"

#include "libsample/base/path.h"
#include "libsample/base/text.h"

#include <fcntl.h>

static bool is_newer(const struct stat *status, const struct source_frame *frame)
{
    return ns_of(status->st_mtim) > frame->loaded_from;
}

bool script_has_changed(const struct host *host, const struct source_frame *frame,
                        const struct stat *status)
{
    char path[PATH_MAX];
    struct stat link;
    if (is_newer(status, frame))
        return true;
    path_format(path, "%s", frame->file);
    for (char *end = path + strlen(path); end && end > path; end = strrchr(path, '/')) {
        *end = '\0';
        SCOPED_FD fd = host_open(host, path, O_PATH | O_NOFOLLOW);
        if (fd >= 0 && fstat(fd, &link) == 0 && S_ISLNK(link.st_mode) && is_newer(&link, frame))
            return true;
    }
    return false;
}

static const char *unqualified_name(const struct source_frame *frame)
{
    const char *dot = strrchr(frame->name, '.');
    return dot ? dot + 1 : frame->name;
}

/* A name that is not ASCII may be spelled otherwise in the file. */
bool script_function_is_named(const struct source_frame *frame)
{
    const char *name = unqualified_name(frame);
    for (const char *at = name; *at; at++)
        if (*at == '<' || *at == '>' || (unsigned char)*at > 127)
            return false;
    return !equal(name, "__annotate__");
}

bool script_defines(const char *text, const struct source_frame *frame)
{
    for (uint32_t line = 1; text && line < frame->start_line; line++)
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    const char *name = unqualified_name(frame);
    /* A function starts at its first decorator. */
    return text &&
           (*skip_blanks(text) == '@' || memmem(text, strcspn(text, "\n"), name, strlen(name)));
}
