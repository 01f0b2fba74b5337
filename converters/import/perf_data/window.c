#include "window.h"

#include "libsample/base/path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The size of one read, and the limit on what a damaged section size can make us allocate. */
enum { READ_SIZE = 1 << 20, MAX_VIEW_SIZE = 256 << 20 };

void window_open(struct window *window, int fd, byte_vec *buffer)
{
    *window = (struct window){.fd = fd,
                              .spool = -1,
                              .buffer = buffer,
                              .can_seek = fd < 0,
                              .size = fd < 0 ? buffer->count : 0};
    struct stat status;
    off_t position =
        fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
    if (position < 0)
        return;
    window->can_seek = true;
    window->origin = (uint64_t)position - buffer->count;
    window->size = (uint64_t)status.st_size - window->origin;
}

void window_close(struct window *window)
{
    release_fd(&window->spool);
}

sp_error *window_allow_seeking(struct window *window)
{
    if (window->can_seek)
        return NULL;
    const char *folder = temporary_folder();
    byte_vec *buffer = window->buffer;
    window->spool = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    while (buffer->count) {
        if (window->spool < 0 ||
            write(window->spool, buffer->items, buffer->count) != (ssize_t)buffer->count)
            return error_system("cannot keep a copy in %s, which a piped file-mode perf.data needs",
                                folder);
        window->size += buffer->count;
        buffer->count = 0;
        TRY(input_fill(window->fd, buffer, READ_SIZE));
    }
    window->fd = window->spool;
    window->start = window->size;
    window->can_seek = true;
    return NULL;
}

static sp_error *move_to(struct window *window, uint64_t offset)
{
    byte_vec *buffer = window->buffer;
    if (window->can_seek && offset - window->start > buffer->count) {
        window->start = MIN(offset, window->size);
        buffer->count = 0;
        return lseek(window->fd, (off_t)(window->origin + window->start), SEEK_SET) < 0
                   ? error_system("cannot read")
                   : NULL;
    }
    while (buffer->count && offset - window->start > buffer->count) {
        window->start += buffer->count;
        buffer->count = 0;
        TRY(input_fill(window->fd, buffer, READ_SIZE));
    }
    size_t passed = (size_t)MIN(offset - window->start, buffer->count);
    if (passed)
        memmove(buffer->items, buffer->items + passed, buffer->count - passed);
    buffer->count -= passed;
    window->start += passed;
    return NULL;
}

sp_error *window_get(struct window *window, uint64_t offset, uint64_t size, struct bytes *bytes)
{
    byte_vec *buffer = window->buffer;
    if (window->can_seek)
        size = MIN(size, window->size - MIN(offset, window->size));
    if (size > MAX_VIEW_SIZE)
        return error_format("the section at byte %" PRIu64 " claims %" PRIu64 " bytes", offset,
                            size);
    uint64_t into = offset - window->start;
    if (window->fd >= 0 && size && (into > buffer->count || buffer->count - into < size)) {
        TRY(move_to(window, offset));
        TRY(input_fill(window->fd, buffer, MAX((size_t)size, (size_t)READ_SIZE)));
    }
    struct cursor in = cursor_at(bytes_of(buffer), offset - window->start, false);
    *bytes = cursor_take(&in, MIN(size, in.left));
    return NULL;
}
