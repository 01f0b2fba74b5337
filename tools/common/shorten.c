#include "shorten.h"

#include "terminal.h"

#include "libsample/analysis/timeline/activity.h"
#include "libsample/base/hash.h"

#include <ctype.h>

#define ELLIPSIS "..."

/* Replaces the outermost pairs of one kind of bracket, and their contents, with `mark`. */
static void collapse(struct text *out, const char *name, const char brackets[2], const char *mark)
{
    size_t depth = 0;
    for (const char *at = name; *at; at++) {
        size_t literal = starts_with(at, "operator")
                             ? strlen("operator") + strspn(at + strlen("operator"), "<>-=")
                             : 0;
        /* Rust's <Type as Trait>::f and Go's pkg.(*Type).f bracket the part that matters most. */
        bool is_type = !depth && (at == name ? *at == '<' : at[-1] == '.');
        if (literal) {
            text_add_bytes(out, at, depth ? 0 : literal);
            at += literal - 1;
        } else if (*at == brackets[0] && !is_type && (depth || at[1] != brackets[1])) {
            text_add(out, depth++ ? "" : mark);
        } else if (depth) {
            depth -= *at == brackets[1];
        } else {
            text_add_bytes(out, at, 1);
        }
    }
}

static void add_shortened_name(struct text *out, const char *name, size_t width)
{
    static const char anonymous[] = "(anonymous namespace)::";
    static const char *const steps[][2] = {
        {"<>", "<...>"}, {"()", "(...)"}, {"()", ""}, {"<>", ""}};
    if (display_width(name) > width && starts_with(name, anonymous))
        name += strlen(anonymous);
    SCOPED_TEXT current = {0};
    /* A Go package, like a file, is known by the last part of its path. */
    const char *slash = memrchr(name, '/', strcspn(name, " (<["));
    if (display_width(name) > width && slash && slash > name + strlen(ELLIPSIS)) {
        text_printf(&current, ELLIPSIS "%s", slash);
        name = text_string(&current);
    }
    for (size_t i = 0; i < COUNT_OF(steps) && display_width(name) > width; i++) {
        SCOPED_TEXT previous = current; /* `name` may point into it */
        current = (struct text){0};
        collapse(&current, name, steps[i][0], steps[i][1]);
        name = text_string(&current);
    }
    size_t full = display_width(name), room = width - MIN(width, strlen(ELLIPSIS));
    if (full <= width)
        return text_add(out, name);
    /* The end of a qualified name is the more specific part. */
    size_t head = room / 3;
    const char *tail = name + bytes_within(name, full - (room - head));
    while (display_width(tail) > room - head)
        utf8_next(&tail);
    /* A cut beside a dot leaves no extra dots. */
    for (head = bytes_within(name, head); head && name[head - 1] == '.';)
        head--;
    text_printf(out, "%.*s" ELLIPSIS "%s", (int)head, name, tail + strspn(tail, "."));
}

/* Finds the " (...)" suffix that distinguishes functions with the same name, or returns NULL. */
static const char *find_suffix(const char *name)
{
    size_t depth = 0;
    for (const char *at = name + strlen(name); ends_with(name, ")") && at-- > name;) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return at > name + 1 && at[-1] == ' ' ? at - 1 : NULL;
    }
    return NULL;
}

void add_shortened(struct text *out, const char *raw, size_t width)
{
    enum { MIN_WIDTH_WITH_SUFFIX = 20 };
    SCOPED_TEXT escaped = {0};
    text_add_escaped(&escaped, raw, ESCAPE_PLAIN);
    out->failed |= escaped.failed;
    const char *name = text_string(&escaped), *suffix = find_suffix(name);
    if (!suffix || display_width(name) <= width || width < MIN_WIDTH_WITH_SUFFIX)
        return add_shortened_name(out, name, width);
    SCOPED_TEXT plain = {0};
    SCOPED_TEXT inside = {0};
    text_add_bytes(&plain, name, (size_t)(suffix - name));
    text_add_bytes(&inside, suffix + strlen(" ("), strlen(suffix) - strlen(" ()"));
    size_t room = width - strlen(" ()"), start = out->chars.count;
    add_shortened_name(out, text_string(&plain),
                       room - MIN(display_width(text_string(&inside)), room / 3));
    room -= display_width(text_string(out) + start);
    text_add(out, " (");
    add_shortened_name(out, text_string(&inside), room);
    text_add(out, ")");
    out->failed |= plain.failed || inside.failed;
}

const char *without_scope(const char *name)
{
    enum { MIN_NAME_LENGTH = 4 }; /* a shorter last part is a suffix, as in "libc.so.6" */
    const char *part = name, *end = name + strlen(name);
    if (strstr(name, "+0x"))
        return name;
    for (const char *at = name; *at && *at != '<' && (*at != '(' || at == name || at[-1] == '.');
         at++)
        if ((*at == '.' || *at == ':') && end - at > MIN_NAME_LENGTH)
            part = at + 1;
    return part;
}

static bool is_identifier_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* Adds " [WORD]" with the first identifier in which `name` differs from `other`, if that fits. */
static void add_difference(struct text *out, const char *name, const char *other, size_t width)
{
    const char *start = name, *end;
    while (*start && *start == *other++)
        start++;
    while (start > name && is_identifier_byte(*start) && is_identifier_byte(start[-1]))
        start--;
    while (*start && !is_identifier_byte(*start))
        start++;
    for (end = start; is_identifier_byte(*end);)
        end++;
    if (end > start && (size_t)(end - start) + strlen(" []") <= width / 2)
        text_printf(out, " [%.*s]", (int)(end - start), start);
}

/* The first two full names that were shortened to the same text. */
struct collision {
    const char *first, *second;
    unsigned numbered; /* how many numbers such names have used up */
};

struct short_names {
    struct interner texts;
    VEC(struct collision) sources; /* by id in `texts` */
};

static void short_names_free(struct short_names *names)
{
    interner_free(&names->texts);
    vec_free(&names->sources);
}

static sp_error *add_result(struct short_names *names, const char *name, const char *text,
                            uint32_t *id)
{
    TRY(intern_string(&names->texts, text, id));
    TRY(vec_extend_to(&names->sources, *id + 1));
    struct collision *sources = &names->sources.items[*id];
    sources->first = sources->first ?: name;
    sources->second = sources->second ?: equal(sources->first, name) ? NULL : name;
    return NULL;
}

static sp_error *add_short_name(struct short_names *names, const char *name, const char *suffix,
                                size_t width, uint32_t *id)
{
    SCOPED_TEXT text = {0};
    add_shortened(&text, name, width - MIN(width, display_width(suffix)));
    text_add(&text, suffix);
    TRY(text_check(&text));
    return add_result(names, name, text_string(&text), id);
}

sp_error *shorten_names(const char **names, const size_t *widths, size_t count, struct arena *arena)
{
    SCOPED(short_names_free) struct short_names plain = {0};
    SCOPED(short_names_free) struct short_names unique = {0};
    SCOPED_MEMORY id_vec ids = {0};
    SCOPED(interner_free) struct interner distinct = {0};
    SCOPED_MEMORY id_vec numbers = {0}; /* by id in `distinct`; 0 for none */
    TRY(vec_extend_to(&ids, count));
    TRY(vec_extend_to(&numbers, count));
    for (size_t i = 0; i < count; i++)
        TRY(add_short_name(&plain, names[i], "", widths[i], &ids.items[i]));
    for (size_t i = 0; i < count; i++) {
        SCOPED_TEXT suffix = {0};
        struct collision *same = &plain.sources.items[ids.items[i]];
        if (same->second && display_width(names[i]) > widths[i])
            add_difference(&suffix, names[i],
                           equal(names[i], same->first) ? same->second : same->first, widths[i]);
        uint32_t id, name;
        TRY(intern_string(&distinct, names[i], &name));
        for (uint32_t *number = &numbers.items[name];; *number = 1 + ++same->numbered) {
            if (*number) {
                text_truncate(&suffix, 0);
                text_printf(&suffix, " #%u", *number);
            }
            TRY(text_check(&suffix));
            TRY(add_short_name(&unique, names[i], text_string(&suffix), widths[i], &id));
            if (equal(unique.sources.items[id].first, names[i]))
                break;
        }
        TRY(allocated(names[i] = arena_string(arena, interned(&unique.texts, id))));
    }
    return NULL;
}

struct word {
    const char *text;
    uint32_t id; /* of the word together with its command's program */
    bool is_kept;
};

typedef VEC(struct word) word_vec;

/* Splits a command, with its program's base name first. A repeated word gets the id NO_ID. */
static sp_error *split_command(const char *command, struct interner *ids, struct arena *arena,
                               word_vec *words)
{
    SCOPED(int_map_free) struct int_map seen = {0};
    char *rest = arena_printf(arena, "%s", command);
    TRY(allocated(rest));
    for (words->count = 0; rest;) {
        struct word word = {strsep(&rest, " "), .is_kept = !words->count};
        word.text = words->count ? word.text : base_name(word.text);
        const char *key =
            arena_printf(arena, "%s %s", words->count ? words->items->text : "", word.text);
        TRY(allocated(key));
        TRY(intern_string(ids, key, &word.id));
        if (int_map_get(&seen, word.id) == NO_ID)
            TRY(int_map_put(&seen, word.id, 0));
        else
            word.id = NO_ID;
        TRY(vec_push(words, word));
    }
    return NULL;
}

static const char *join_kept(struct text *text, const word_vec *words)
{
    text_truncate(text, 0);
    text_add(text, words->items->text);
    for (size_t i = 1; i < words->count; i++)
        if (words->items[i].is_kept || words->items[i - 1].is_kept)
            text_printf(text, " %s", words->items[i].is_kept ? words->items[i].text : ELLIPSIS);
    return text_string(text);
}

static bool tells_more(const struct word *word, const struct word *other, const uint32_t *uses)
{
    return uses[word->id] != uses[other->id]
               ? uses[word->id] < uses[other->id]
               : is_input_file(word->text) > is_input_file(other->text);
}

/* Keeps the `required` rarest words, and then the next rarest for as long as they fit. */
static void keep_rarest(word_vec *words, const uint32_t *uses, size_t required, size_t width,
                        struct text *scratch)
{
    for (size_t kept = 0;; kept++) {
        struct word *rarest = NULL;
        vec_each (word, words)
            if (!word->is_kept && word->id != NO_ID && (!rarest || tells_more(word, rarest, uses)))
                rarest = word;
        if (!rarest)
            return;
        rarest->is_kept = true;
        if (kept >= required && display_width(join_kept(scratch, words)) > width) {
            rarest->is_kept = false;
            return;
        }
    }
}

sp_error *shorten_commands(const char **commands, size_t count, size_t width, struct arena *arena)
{
    enum { MAX_REQUIRED = 3 }; /* commands that need more words to differ are left whole */
    SCOPED(interner_free) struct interner ids = {0};
    SCOPED_MEMORY id_vec uses = {0}; /* by word id: the number of commands that have it */
    SCOPED_MEMORY id_vec pending = {0};
    SCOPED_MEMORY word_vec words = {0};
    SCOPED_TEXT text = {0};
    for (uint32_t i = 0; i < count; i++) {
        TRY(split_command(commands[i], &ids, arena, &words));
        TRY(vec_extend_to(&uses, ids.keys.count));
        vec_each (word, &words)
            if (word->id != NO_ID)
                uses.items[word->id]++;
        if (display_width(commands[i]) > width && words.count > 1)
            TRY(vec_push(&pending, i));
    }
    for (size_t required = 1; pending.count && required <= MAX_REQUIRED; required++) {
        SCOPED(short_names_free) struct short_names results = {0};
        SCOPED_MEMORY id_vec result_ids = {0};
        TRY(vec_extend_to(&result_ids, pending.count));
        for (size_t i = 0; i < pending.count; i++) {
            TRY(split_command(commands[pending.items[i]], &ids, arena, &words));
            keep_rarest(&words, uses.items, required, width, &text);
            /* Folders go next, unless commands turn out to need more to differ. */
            vec_each (word, &words)
                if (required == 1 && word->is_kept &&
                    display_width(join_kept(&text, &words)) > width)
                    word->text = base_name(word->text);
            TRY(add_result(&results, commands[pending.items[i]], join_kept(&text, &words),
                           &result_ids.items[i]));
        }
        pending.count = 0;
        for (size_t i = 0; i < result_ids.count; i++) {
            uint32_t id = result_ids.items[i];
            if (results.sources.items[id].second)
                pending.items[pending.count++] = pending.items[i];
            else
                TRY(allocated(commands[pending.items[i]] =
                                  arena_string(arena, interned(&results.texts, id))));
        }
    }
    return text_check(&text);
}
