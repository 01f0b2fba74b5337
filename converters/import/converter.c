#include "converter.h"

const char *command_in_frame(const char *frame)
{
    if (!starts_with(frame, "process "))
        return NULL;
    const char *rest = frame + strlen("process ");
    rest += strspn(rest, "0123456789");
    return starts_with(rest, ":\"") ? rest + strlen(":\"") : NULL;
}

void conversion_add_frame_name(const struct conversion *conversion, struct text *text,
                               const char *name)
{
    const char *command = command_in_frame(name);
    text_add_bytes(text, name, command ? (size_t)(command - name) : strlen(name));
    if (!command)
        return;
    SCOPED_MEMORY char *line = strndup(command, strlen(command) - ends_with(command, "\""));
    text->failed |= !line;
    conversion_add_command(conversion, text, line ?: "");
    text_add(text, "\"");
}
