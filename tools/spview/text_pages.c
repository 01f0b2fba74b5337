/* The text pages: help, warnings, and the sprep command equivalent to the previous page. */
#include "pages.h"
#include "screen.h"

#include "tools/common/advice.h"
#include "tools/common/view_options.h"
#include "tools/views/catalogue.h"

static sp_error *fill_help(struct browser *browser)
{
    static const char *const lines[] = {
        "Enter  source, or follow a call     Esc, Backspace  back",
        "v  list all views, with their keys  g  flame graph",
        "f  functions     s  source          c  callers and callees",
        "i  invert, or sort by Inclusive     A  also show what was left out",
        "",
        "m  metric        T  thread          r  time range",
        "F  focus         H  hide            M  only your own code (--mine)",
        "X  clear the filters                w  warnings",
        "",
        "/  search        n, N  next, previous match",
        "e  open the line in $EDITOR         p  sprep's command for this view",
        "j, k, arrows, PgUp, PgDn, Home, End move; Left and Right scroll code",
        "Space expands or collapses a tree node, zooms to a box, or filters by a row",
        "",
        "With -p:  S  save    P  pause the display    Z  discard samples so far",
        "At a prompt, Ctrl-U clears the input and Esc cancels.   q  quit",
    };
    text_add(&browser->page.heading, "Keys");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        TRY(add_wrapped(&browser->page, STYLE_NONE, 0, lines[i]));
    make_selectable(&browser->page, 0);
    return NULL;
}

const struct page_kind help_page = {"Esc back", fill_help, .is_overlay = true};

static sp_error *fill_warnings(struct browser *browser)
{
    SCOPED_TEXT text = {0};
    text_add(&browser->page.heading,
             browser->view.warnings.list.count ? "Warnings" : "No warnings");
    vec_each (warning, &browser->view.warnings.list) {
        TRY(add_wrapped(&browser->page, STYLE_NONE, 0, advised_warning(&text, warning)));
        TRY(add_text(&browser->page, STYLE_NONE, "%s", ""));
    }
    make_selectable(&browser->page, 0);
    return NULL;
}

const struct page_kind warnings_page = {"Esc back", fill_warnings, .is_overlay = true};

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
    struct page_state *shown = page_state(browser) - 1;
    TRY(update_argument(browser, shown));
    SCOPED_TEXT command = {0};
    text_add(&command, "sprep");
    add_view_flags(&command, &shown->request);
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

const struct page_kind command_page = {"Esc back", fill_command, .is_overlay = true,
                                       .draw = draw_command};
