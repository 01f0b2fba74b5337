/* The terminal. Only screen.c knows of ncurses, and all that it draws is made plain text first. */
#pragma once

#include "tools/common/terminal.h"

/* A style, or one of these, with any of the flags. */
enum { LOOK_USER = STYLE_GOOD + 1, LOOK_LIBRARY, LOOK_KERNEL, LOOK_UNSEEN, LOOK_COUNT };
enum { LOOK_REVERSED = 0x100, LOOK_UNDERLINED = 0x200 };

/* Other keys are their characters. */
enum {
    PRESS_NONE = 0x110000, /* the time was up, or the window has another size */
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
    PRESS_GONE, /* there is no terminal any more */
};

/* Call first of all. From then on, a signal that ends the process restores the terminal. */
MUST_USE sp_error *screen_prepare(void);
MUST_USE sp_error *screen_open(void);
void screen_close(void);
/* Around another program's use of the terminal. */
void screen_leave(void);
void screen_return(void);

size_t screen_width(void);
size_t screen_height(void);
void screen_clear(void);
/* Fills `width` columns, cutting the text or adding blanks. */
void screen_put(size_t x, size_t y, size_t width, unsigned look, const char *text);
/* The same, but a name is shortened where it says least. */
void screen_put_name(size_t x, size_t y, size_t width, unsigned look, const char *name);
/* Shows what was drawn, and waits for a key; with a negative time, for ever. */
uint32_t screen_key(int milliseconds);
/* Edits `answer` on the last line. False if the user gave up. */
bool screen_ask(const char *question, struct text *answer);
