#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS

#include "screen.h"

#include "tools/common/shorten.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

enum { ESCAPE_DELAY_MS = 25, CONTROL_U = 21, CONTROL_L = 12, ESCAPE = 27, DELETE = 127 };

/* Global, because the signal handler needs it. */
static struct {
    SCREEN *curses;
    FILE *input;
    bool has_utf8, has_colour;
    volatile sig_atomic_t is_active;
    struct termios modes;
    char reset_sequence[256];
} terminal;

static void restore_and_raise(int signal)
{
    if (terminal.is_active) {
        (void)!write(STDOUT_FILENO, terminal.reset_sequence, strlen(terminal.reset_sequence));
        tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
    }
    raise(signal);
}

sp_error *screen_prepare(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
                                SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL};
    const char *kind = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !kind || equal(kind, "dumb"))
        return error_argument(
            "a cursor-addressable terminal is required; use sprep for text output");
    struct sigaction action = {.sa_handler = restore_and_raise, .sa_flags = (int)SA_RESETHAND},
                     before;
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal[i], &action, NULL);
    return NULL;
}

static const char *capability(const char *name)
{
    const char *code = tigetstr(name);
    return code && (intptr_t)code != -1 ? code : "";
}

static void start_colours(void)
{
    static const short pairs[ATTR_COUNT][2] = {
        [STYLE_HOT] = {COLOR_RED, -1},
        [STYLE_WARM] = {COLOR_YELLOW, -1},
        [STYLE_GOOD] = {COLOR_GREEN, -1},
        [ATTR_USER] = {COLOR_BLACK, COLOR_YELLOW},
        [ATTR_LIBRARY] = {COLOR_BLACK, COLOR_GREEN},
        [ATTR_KERNEL] = {COLOR_BLACK, COLOR_CYAN},
        [ATTR_UNATTRIBUTED] = {COLOR_BLACK, COLOR_WHITE},
    };
    terminal.has_colour = terminal_of(stdout).has_colour && has_colors() && start_color() == OK &&
                          use_default_colors() == OK;
    for (short attr = STYLE_HOT; terminal.has_colour && attr < ATTR_COUNT; attr++)
        init_pair(attr, pairs[attr][0], pairs[attr][1]);
}

/* Under ssh and tmux, these keys often arrive as another terminal type's sequences. */
static void define_key_aliases(void)
{
    static const struct {
        const char *sequence;
        int key;
    } keys[] = {{"\033[1~", KEY_HOME},  {"\033[H", KEY_HOME},   {"\033OH", KEY_HOME},
                {"\033[4~", KEY_END},   {"\033[F", KEY_END},    {"\033OF", KEY_END},
                {"\033[5~", KEY_PPAGE}, {"\033[6~", KEY_NPAGE}, {"\033[A", KEY_UP},
                {"\033[B", KEY_DOWN},   {"\033[C", KEY_RIGHT},  {"\033[D", KEY_LEFT}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!key_defined(keys[i].sequence))
            define_key(keys[i].sequence, keys[i].key);
}

sp_error *screen_open(void)
{
    setlocale(LC_CTYPE, "");
    terminal.has_utf8 = equal(nl_langinfo(CODESET), "UTF-8");
    /* Standard input may have carried the profile. */
    terminal.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!terminal.input || tcgetattr(STDOUT_FILENO, &terminal.modes) != 0)
        return error_system("cannot read keys; use sprep for text output: /dev/tty");
    terminal.curses = newterm(NULL, stdout, terminal.input);
    if (!terminal.curses)
        return error_argument("unknown terminal '%s'; set TERM=xterm, or use sprep",
                              getenv("TERM"));
    snprintf(terminal.reset_sequence, sizeof terminal.reset_sequence, "%.60s%.60s%.60s%.60s",
             capability("sgr0"), capability("cnorm"), capability("rmkx"), capability("rmcup"));
    terminal.is_active = true;
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, true);
    define_key_aliases();
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    start_colours();
    return NULL;
}

void screen_suspend(void)
{
    endwin();
    terminal.is_active = false;
}

void screen_resume(void)
{
    terminal.is_active = true;
    clearok(stdscr, true);
    refresh();
}

void screen_close(void)
{
    if (!terminal.curses)
        return;
    screen_suspend();
    delscreen(TAKE(terminal.curses));
}

size_t screen_width(void)
{
    return (size_t)getmaxx(stdscr);
}

size_t screen_height(void)
{
    return (size_t)getmaxy(stdscr);
}

void screen_clear(void)
{
    erase();
}

static void set_attr(unsigned attr)
{
    short kind = (short)(attr % ATTR_REVERSED);
    attr_t attributes = (kind == STYLE_BOLD || kind == STYLE_HOT ? A_BOLD
                         : kind == STYLE_DIM                     ? A_DIM
                                                                 : A_NORMAL) |
                        (attr & ATTR_REVERSED ? A_REVERSE : A_NORMAL) |
                        (attr & ATTR_UNDERLINED ? A_UNDERLINE : A_NORMAL);
    attr_set(attributes, (short)(terminal.has_colour && kind >= STYLE_HOT ? kind : 0), NULL);
}

static void put_plain(size_t x, size_t y, size_t width, unsigned attr, const char *text)
{
    if (y >= screen_height() || x >= screen_width())
        return;
    width = MIN(width, screen_width() - x);
    SCOPED_TEXT line = {0};
    text_add_bytes(&line, text, bytes_within(text, width));
    size_t used = display_width(text_string(&line));
    set_attr(attr);
    move((int)y, (int)x);
    for (const char *at = text_string(&line), *end = at; *at; at = end) {
        char character[8] = "";
        bool is_shown = utf8_next(&end) < DELETE || terminal.has_utf8;
        memcpy(character, at, (size_t)(end - at));
        addnstr(is_shown ? character : "??", is_shown ? -1 : (int)display_width(character));
    }
    for (; used < width; used++)
        addch(' ');
}

void screen_put(size_t x, size_t y, size_t width, unsigned attr, const char *text)
{
    SCOPED_TEXT plain = {0};
    text_add_escaped(&plain, text, ESCAPE_PLAIN);
    put_plain(x, y, width, attr, text_string(&plain));
}

void screen_put_name(size_t x, size_t y, size_t width, unsigned attr, const char *name)
{
    enum { MIN_SHORTENED_WIDTH = 16 };
    SCOPED_TEXT shortened = {0};
    add_shortened(&shortened, name, width < MIN_SHORTENED_WIDTH ? SIZE_MAX : width);
    put_plain(x, y, width, attr, text_string(&shortened));
}

static uint32_t translate_key(wint_t key)
{
    static const uint32_t presses[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE}};
    for (size_t i = 0; i < COUNT_OF(presses); i++)
        if (presses[i][0] == key)
            return presses[i][1];
    return PRESS_NONE;
}

/* Discards the rest of an unknown escape sequence, which would otherwise act as commands. */
static bool skip_sequence(void)
{
    wint_t next;
    timeout(0);
    int status = get_wch(&next);
    if (status == OK && (next == '[' || next == 'O')) {
        while (get_wch(&next) == OK && next < '@')
            continue;
        return true;
    }
    if (status != ERR)
        status == OK ? unget_wch((wchar_t)next) : ungetch((int)next);
    return false;
}

uint32_t screen_key(int milliseconds)
{
    wint_t key;
    timeout(milliseconds);
    int status = get_wch(&key);
    struct pollfd input = {fileno(terminal.input), POLLIN, 0};
    if (status == ERR)
        return poll(&input, 1, 0) > 0 && input.revents & ~POLLIN ? PRESS_HANGUP : PRESS_NONE;
    if (status == KEY_CODE_YES)
        return translate_key(key);
    if (key == ESCAPE && skip_sequence())
        return PRESS_NONE;
    if (key == CONTROL_L)
        screen_resume();
    return key == '\r' || key == '\n'     ? PRESS_ENTER
           : key == ESCAPE                ? PRESS_ESCAPE
           : key == DELETE || key == '\b' ? PRESS_BACKSPACE
                                          : key;
}

static void show_answer(const char *prompt, const struct text *answer)
{
    SCOPED_TEXT line = {0};
    text_add(&line, prompt);
    text_add_escaped(&line, text_string(answer), ESCAPE_PLAIN);
    const char *shown = text_string(&line);
    for (size_t left = display_width(shown); *shown && left >= screen_width(); left--)
        utf8_next(&shown);
    put_plain(0, screen_height() - 1, screen_width(), STYLE_NONE, shown);
    move((int)screen_height() - 1, (int)display_width(shown));
}

static void drop_last_character(struct text *text)
{
    const char *start = text_string(text), *last = start;
    for (const char *at = start; *at; utf8_next(&at))
        last = at;
    text_truncate(text, (size_t)(last - start));
}

bool screen_prompt(const char *prompt, struct text *answer)
{
    uint32_t key = PRESS_NONE;
    curs_set(1);
    while (key != PRESS_ENTER && key != PRESS_ESCAPE && key != PRESS_HANGUP) {
        show_answer(prompt, answer);
        key = screen_key(-1);
        if (key == PRESS_BACKSPACE)
            drop_last_character(answer);
        else if (key == CONTROL_U)
            text_truncate(answer, 0);
        else if (key < PRESS_NONE && !is_control(key))
            text_add_utf8(answer, key);
    }
    curs_set(0);
    return key == PRESS_ENTER;
}
