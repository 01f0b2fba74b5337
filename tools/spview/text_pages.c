/* The text pages: help, warnings, and the sprep command equivalent to the previous page. */
#include "pages.h"
#include "screen.h"

#include "libsample/analysis/select/pattern.h"
#include "tools/common/advice.h"
#include "tools/common/view_options.h"

static sp_error *add_wrapped(struct page *page, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    size_t width = MAX(screen_width(), (size_t)8) - 2;
    const char *rest = text_string(&plain);
    do {
        size_t size = bytes_within(rest, width);
        const char *space = rest[size] ? memrchr(rest, ' ', size) : NULL;
        size = space && space > rest ? (size_t)(space + 1 - rest) : size;
        TRY(add_text(page, STYLE_NONE, "%.*s", (int)size, rest));
        vec_last(&page->items)->key = 2 * page->items.count + 1;
        rest += size;
    } while (*rest);
    return text_check(&plain);
}

static sp_error *fill_help(struct browser *browser)
{
    static const char *const lines[] = {
        "Enter  source, or follow a call     Esc, Backspace  back",
        "f  functions     s  source          a  instructions",
        "t  tree          g  flame graph     c  callers and callees",
        "l  timeline      w  warnings        i  invert, or sort by Inclusive",
        "",
        "m  metric        T  thread          r  time range",
        "F  focus         H  hide            M  only your own code (--mine)",
        "X  clear the filters",
        "",
        "/  search        n, N  next, previous match",
        "e  open the line in $EDITOR         p  sprep's command for this view",
        "j, k, arrows, PgUp, PgDn, Home, End move; Left and Right scroll code",
        "Space expands or collapses a tree node, or zooms to a box or burst",
        "",
        "With -p:  S  save    P  pause the display    Z  discard samples so far",
        "At a prompt, Ctrl-U clears the input and Esc cancels.   q  quit",
    };
    text_add(&browser->page.heading, "Keys");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        TRY(add_wrapped(&browser->page, lines[i]));
    return NULL;
}

const struct page_kind help_page = {"Esc back", .fill = fill_help};

static sp_error *fill_warnings(struct browser *browser)
{
    SCOPED_TEXT text = {0};
    text_add(&browser->page.heading,
             browser->view.warnings.list.count ? "Warnings" : "No warnings");
    vec_each (warning, &browser->view.warnings.list) {
        TRY(add_wrapped(&browser->page, advised_warning(&text, warning)));
        TRY(add_text(&browser->page, STYLE_NONE, "%s", ""));
    }
    return NULL;
}

const struct page_kind warnings_page = {"Esc back", .fill = fill_warnings};

static void add_view(const struct browser *browser, struct text *command)
{
    const struct page_state *state = page_state(browser);
    while (!state->kind->option)
        state--;
    SCOPED_TEXT pattern = {0};
    uint32_t row = page_function(browser, state);
    if (state->kind->needs_function && row != NO_ID)
        add_pattern_for(&pattern, &browser->view.stacks.rows.items[row]);
    if (state->kind == &functions_page)
        text_add(command, state->is_inverted ? " --inclusive" : "");
    else if (state->kind->needs_function)
        add_option(command, state->kind->option,
                   pattern.chars.count ? text_string(&pattern) : NULL);
    else
        text_printf(command, " %s%s", state->kind->option, state->is_inverted ? " --invert" : "");
    command->failed |= pattern.failed;
}

static void add_load_options(const struct load_options *load, struct text *command)
{
    vec_each (path, &load->read.paths.binaries)
        add_option(command, "--binary", *path);
    vec_each (path, &load->read.paths.debug_dirs)
        add_option(command, "--debug-dir", *path);
    vec_each (path, &load->sources.folders)
        add_option(command, "--source-path", *path);
    add_option(command, "--sysroot", load->read.paths.sysroot);
    if (load->read.limits.max_bytes)
        text_printf(command, " --max-size %" PRIu64, (uint64_t)load->read.limits.max_bytes);
    if (load->read.limits.max_depth)
        text_printf(command, " --max-depth %" PRIu64, (uint64_t)load->read.limits.max_depth);
}

static sp_error *fill_command(struct browser *browser)
{
    SCOPED_TEXT command = {0};
    text_add(&command, "sprep");
    add_view(browser, &command);
    add_option(&command, "--metric", browser->options.stacks.metric);
    add_filter_options(&command, &browser->options);
    add_load_options(browser->load, &command);
    vec_each (operand, &browser->operands)
        text_add(&command,
                 **operand == '-' && (*operand)[1] && !ends_with(text_string(&command), " --")
                     ? " --"
                     : "");
    vec_each (operand, &browser->operands)
        add_option(&command, "", *operand);
    text_add(&browser->page.heading, browser->operands.count
                                         ? "Equivalent command"
                                         : "Equivalent command (save the recording with S first)");
    TRY(text_check(&command));
    TRY(add_text(&browser->page, STYLE_NONE, "%s", text_string(&command)));
    vec_last(&browser->page.items)->key = 1;
    return NULL;
}

/* Wraps with backslash-newline. A backslash is literal in quotes, so close and reopen them. */
static void draw_command(struct browser *browser, size_t top, size_t height)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, browser_item(browser)->text, ESCAPE_PLAIN);
    const char *rest = text_string(&plain);
    bool is_quoted = false;
    for (size_t y = top + 1; *rest && y < top + height; y++) {
        SCOPED_TEXT line = {0};
        size_t size = bytes_within(rest, MAX(screen_width(), (size_t)8) - 4);
        const char *space = rest[size] ? memrchr(rest, ' ', size) : NULL;
        size = space ? (size_t)(space + 1 - rest) : size;
        text_add(&line, is_quoted ? "'" : "");
        for (size_t i = 0; i < size; i++) {
            i += !is_quoted && rest[i] == '\\' && rest[i + 1] ? 2 : 0;
            size = MAX(size, i);
            is_quoted ^= i < size && rest[i] == '\'';
        }
        text_printf(&line, "%.*s%s%s", (int)size, rest, is_quoted ? "'" : "",
                    rest[size] ? "\\" : "");
        screen_put(0, y, SIZE_MAX, STYLE_NONE, text_string(&line));
        rest += size;
    }
}

const struct page_kind command_page = {"Esc back", .fill = fill_command, .draw = draw_command};
