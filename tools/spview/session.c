#include "session.h"

#include "draw.h"
#include "keys.h"
#include "navigation.h"
#include "screen.h"

#include "libsample/profile/scoped.h"
#include "tools/common/advice.h"

#include <unistd.h>

/* IDLE_PER_BUSY limits refreshing to a tenth of the time, so that keys stay responsive. */
enum { LIVE_POLL_MS = 100, IDLE_PER_BUSY = 9 };

enum live_state { LIVE_OFF, LIVE_RUNNING, LIVE_PAUSED, LIVE_ENDED };

struct session {
    struct browser *browser;
    struct live *live; /* or NULL */
    enum live_state live_state;
    bool must_reset;
    int64_t next_refresh_ns;
};

/* Shows a non-fatal error on the status line, and frees it. */
static void show_error(struct browser *browser, sp_error *error)
{
    SCOPED_TEXT text = {0};
    if (!error)
        return;
    text_truncate(&browser->message, 0);
    text_add(&browser->message, advised_error(&text, error));
    sp_error_free(error);
}

static sp_error *refresh(struct session *session)
{
    struct browser *browser = session->browser;
    SCOPED_PROFILE *previous = NULL;
    bool has_grown;
    int64_t start = monotonic_ns();
    if (session->live_state != LIVE_RUNNING || start < session->next_refresh_ns)
        return NULL;
    sp_error *error = live_update(session->live, browser->input_warnings,
                                  session->must_reset ? &previous : NULL, &has_grown);
    session->live_state = session->live->recorder ? LIVE_RUNNING : LIVE_ENDED;
    if (!has_grown && session->live->recorder)
        return error;
    session->must_reset = false;
    show_error(browser, error);
    /* The old view borrows from the changed profile, so a failure to replace it is fatal. */
    TRY(browser_show(browser, session->live->profile));
    session->next_refresh_ns = monotonic_ns() + IDLE_PER_BUSY * (monotonic_ns() - start);
    return NULL;
}

static sp_error *save(struct session *session)
{
    struct browser *browser = session->browser;
    SCOPED_TEXT path = {0};
    SCOPED_TEXT reply = {0};
    const char *saved;
    text_add(&path, browser->operands.count ? browser->operands.items[0] : DEFAULT_PROFILE);
    if (!screen_prompt("Save as: ", &path) || !path.chars.count)
        return NULL;
    if (equal(text_string(&path), "-"))
        return error_argument("not saved: standard output is the screen");
    if (access(text_string(&path), F_OK) == 0 &&
        !(screen_prompt("The file exists. Overwrite it? (y/n) ", &reply) &&
          *text_string(&reply) == 'y'))
        return error_argument("not saved");
    TRY(sp_profile_write(session->live->profile, text_string(&path)));
    TRY(intern_copy(&browser->strings, text_string(&path), &saved));
    browser->operands.count = 0;
    text_printf(&browser->message, "wrote %s, unfiltered", saved);
    return vec_push(&browser->operands, saved);
}

static sp_error *press_live(struct session *session, uint32_t key)
{
    if (!session->live)
        return error_argument("that key requires a live view: spview -p PID");
    if (key == 'S')
        return save(session);
    if (session->live_state == LIVE_ENDED)
        return error_argument("the recording has ended");
    session->live_state =
        key == 'P' && session->live_state == LIVE_RUNNING ? LIVE_PAUSED : LIVE_RUNNING;
    session->must_reset |= key == 'Z';
    return NULL;
}

static sp_error *event_loop(struct session *session)
{
    static const char *const labels[] = {"", "Live: ", "Paused: ", "Ended: "};
    struct browser *browser = session->browser;
    for (size_t width = screen_width();;) {
        bool polls = session->live_state == LIVE_RUNNING || session->live_state == LIVE_PAUSED;
        browser->live_label = labels[session->live_state];
        draw(browser);
        uint32_t key = screen_key(polls ? LIVE_POLL_MS : -1);
        if (key == 'q' || key == PRESS_HANGUP)
            return NULL;
        if (key != PRESS_NONE) {
            text_truncate(&browser->message, 0);
            show_error(browser, key == 'S' || key == 'P' || key == 'Z' ? press_live(session, key)
                                                                       : press(browser, key));
        }
        if (width != screen_width())
            show_error(browser, browser_rebuild(browser));
        width = screen_width();
        TRY(refresh(session));
    }
}

sp_error *browse(struct browser *browser, const sp_profile *profile, struct live *live,
                 struct view_request request)
{
    prefer_metric(request.kind, profile, &browser->options);
    browser->initial_options = browser->options;
    struct session session = {browser, live, .live_state = live ? LIVE_RUNNING : LIVE_OFF};
    TRY(vec_push(&browser->history,
                 (struct page_state){page_for(request.kind), .request = request}));
    sp_error *error = screen_open();
    error = error ? error : browser_show(browser, profile);
    error = error ? error : event_loop(&session);
    screen_close();
    return error;
}
