/* Stands in for libdebuginfod: it serves the files served/ID.executable and served/ID.debuginfo. */
#include <fcntl.h>
#include <stdio.h>

void *debuginfod_begin(void)
{
    return "client";
}

void debuginfod_set_progressfn(void *client, void *progress)
{
    (void)client, (void)progress;
}

void debuginfod_end(void *client)
{
    (void)client;
}

static int serve(const char *build_id, const char *kind, char **path)
{
    return asprintf(path, "served/%s.%s", build_id, kind) < 0 ? -1 : open(*path, O_RDONLY);
}

int debuginfod_find_executable(void *client, const char *build_id, int length, char **path)
{
    (void)client, (void)length;
    return serve(build_id, "executable", path);
}

int debuginfod_find_debuginfo(void *client, const char *build_id, int length, char **path)
{
    (void)client, (void)length;
    return serve(build_id, "debuginfo", path);
}
