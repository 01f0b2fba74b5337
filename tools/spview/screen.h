/* The terminal. Only screen.c uses ncurses, and it escapes control characters in all text. */
#pragma once

#include "tools/common/terminal.h"

/* An attribute is an `enum style` or one of these colours, combined with any of the flags. */
enum { ATTR_USER = STYLE_GOOD + 1, ATTR_LIBRARY, ATTR_KERNEL, ATTR_UNATTRIBUTED, ATTR_COUNT };
enum { ATTR_REVERSED = 0x100, ATTR_UNDERLINED = 0x200 };

/* Special keys, above the Unicode range. Any other key is its code point. */
enum {
    PRESS_NONE = 0x110000, /* a timeout, a resize or an unknown key */
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_ESCAPE,
    PRESS_BACKSPACE,
    PRESS_HANGUP, /* the terminal has closed */
};

/* Call before the other functions. Installs handlers that restore the terminal on fatal signals. */
MUST_USE sp_error *screen_prepare(void);
MUST_USE sp_error *screen_open(void);
void screen_close(void);
/* Hand the terminal to another program, and take it back. */
void screen_suspend(void);
void screen_resume(void);

size_t screen_width(void);
size_t screen_height(void);
void screen_clear(void);
/* Fills `width` columns, truncating or padding the text. */
void screen_put(size_t x, size_t y, size_t width, unsigned attr, const char *text);
/* Like screen_put, but abbreviates a long name instead of truncating it. */
void screen_put_name(size_t x, size_t y, size_t width, unsigned attr, const char *name);
/* Refreshes the screen and waits for a key. A negative timeout waits indefinitely. */
uint32_t screen_key(int milliseconds);
/* Prompts on the last line, starting from `answer`. Returns false if the user cancels. */
bool screen_prompt(const char *prompt, struct text *answer);
