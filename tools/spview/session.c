#include "session.h"

#include "draw.h"
#include "keys.h"
#include "screen.h"

#include "libsample/profile/scoped.h"
#include "tools/common/advice.h"

#include <unistd.h>

enum { LIVE_POLL_MS = 100, IDLE_PER_BUSY = 9 };

struct visit {
    struct browser *browser;
    struct live *live; /* or NULL */
    bool is_paused, starts_over, has_caught_up;
    int64_t refresh_ns;
};

/* What goes wrong with one key is said, and the visit goes on. */
static void show_outcome(struct browser *browser, sp_error *error)
{
    SCOPED_TEXT text = {0};
    if (!error)
        return;
    text_cut(&browser->message, 0);
    text_add(&browser->message, advised_error(&text, error));
    sp_error_free(error);
}

static sp_error *refresh(struct visit *visit)
{
    struct browser *browser = visit->browser;
    SCOPED_PROFILE *former = NULL;
    bool has_grown;
    int64_t start = monotonic_ns();
    if (visit->is_paused || visit->has_caught_up || start < visit->refresh_ns)
        return NULL;
    sp_error *error = live_catch_up(visit->live, browser->of_input,
                                    visit->starts_over ? &former : NULL, &has_grown);
    visit->has_caught_up = !visit->live->recorder;
    if (!has_grown && !visit->has_caught_up)
        return error;
    visit->starts_over = false;
    /* The view borrows from the profile, so there is no going on without a new one. */
    show_outcome(browser, error);
    TRY(browser_show(browser, visit->live->profile));
    /* A long recording is shown less often, rather than keep the keys waiting. */
    visit->refresh_ns = monotonic_ns() + IDLE_PER_BUSY * (monotonic_ns() - start);
    return NULL;
}

static sp_error *save(struct visit *visit)
{
    struct browser *browser = visit->browser;
    SCOPED_TEXT path = {0};
    SCOPED_TEXT reply = {0};
    const char *saved;
    text_add(&path, browser->operands.count ? browser->operands.items[0] : DEFAULT_PROFILE);
    if (!screen_ask("Save as: ", &path) || !path.chars.count)
        return NULL;
    if (equal(text_string(&path), "-"))
        return error_argument("not saved: standard output is the screen");
    if (access(text_string(&path), F_OK) == 0 &&
        !(screen_ask("It is there already. Replace it? (y/n) ", &reply) &&
          *text_string(&reply) == 'y'))
        return error_argument("not saved");
    TRY(sp_profile_write(visit->live->profile, text_string(&path)));
    TRY(intern_copy(&browser->strings, text_string(&path), &saved));
    browser->operands.count = 0;
    text_printf(&browser->message, "wrote %s, with all threads and no filter", saved);
    return vec_push(&browser->operands, saved);
}

static sp_error *steer(struct visit *visit, uint32_t key)
{
    if (!visit->live)
        return error_argument("that key is for a running process: spview -p PID");
    if (key == 'S')
        return save(visit);
    if (visit->has_caught_up)
        return error_argument("the recording has ended");
    visit->is_paused = key == 'P' && !visit->is_paused;
    visit->starts_over |= key == 'Z';
    return NULL;
}

static sp_error *answer_keys(struct visit *visit)
{
    struct browser *browser = visit->browser;
    for (size_t width = screen_width();;) {
        if (visit->live)
            browser->state = visit->has_caught_up ? "Ended: "
                             : visit->is_paused   ? "Paused: "
                                                  : "Live: ";
        draw(browser);
        uint32_t key = screen_key(visit->live && !visit->has_caught_up ? LIVE_POLL_MS : -1);
        if (key == 'q' || key == PRESS_GONE)
            return NULL;
        if (key != PRESS_NONE) {
            text_cut(&browser->message, 0);
            show_outcome(browser, key == 'S' || key == 'P' || key == 'Z' ? steer(visit, key)
                                                                         : press(browser, key));
        }
        if (width != screen_width())
            show_outcome(browser, browser_refill(browser));
        width = screen_width();
        if (visit->live)
            TRY(refresh(visit));
    }
}

sp_error *browse(struct browser *browser, const sp_profile *profile, struct live *live)
{
    browser->given = browser->options;
    TRY(browser_show(browser, profile));
    sp_error *error = screen_open();
    error = error ? error : answer_keys(&(struct visit){browser, .live = live});
    screen_close();
    return error;
}
