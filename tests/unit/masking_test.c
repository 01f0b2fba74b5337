#include "support.h"

#include "libsample/profile/conventions.h"
#include "libsample/profile/masking.h"

enum { CASES = 4000 };

static char *masked(const char *line, enum command_syntax syntax)
{
    SCOPED_TEXT text = {0};
    text_add_masked(&text, line, syntax);
    assert_ok(text_check(&text));
    return strdup(text_string(&text));
}

static void assert_stable(const char *line, const char *once, enum command_syntax syntax)
{
    SCOPED_MEMORY char *twice = masked(once, syntax);
    if (!equal(once, twice))
        cr_assert_fail("[%s] became [%s] and then [%s]", line, once, twice);
}

Test(masking, words_that_distinguish_jobs_are_kept)
{
    static const char *const lines[] = {
        "/usr/lib/gcc/x86_64-linux-gnu/12/cc1 -quiet -I include/ -imultiarch x86_64-linux-gnu a.c",
        "gcc -dumpbase-ext .c -O2 -DNDEBUG -fno-omit-frame-pointer -o /tmp/ccX8aK2f.s",
        "make -j2 -C lib install CC=gcc",
        "as --64 -o prog src/start --output=listing",
        "git -C ../repo log --max-count=1000 --color=never",
        "git rev-parse HEAD",
        "dd if=/dev/zero of=out.img bs=1M count=100",
        "tar -xzvf données.tar.gz",
        "python3.11 -m http.server 8000",
        "env JOBS=4 nice -n 5 sha256sum data.parquet",
        "python3 train.py resume --rate 1e6 --range 0.5:2 --max-tokens 100",
        "psql -h 127.0.0.1 -p 5432 -f query.sql",
        "curl -s http://localhost:8080/api/v1/items.json",
        "sh -c 'seq 500000 | xz -T2 -1 --block-size=1MiB >numbers.xz 2>&1; cd \"$HOME\"' job",
        "'/opt/My Programs/tool.bin' 3",
        "postgres: owner postgres 127.0.0.1(41234)",
        "processes 12, 34",
        "the whole machine",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        SCOPED_MEMORY char *result = masked(lines[i], SYNTAX_ARGUMENTS);
        cr_expect_str_eq(result, lines[i]);
    }
}

Test(masking, words_outside_the_allow_list_are_masked)
{
    static const char *const cases[][2] = {
        {"tool --token abc --pin 1234 --password=a.txt -n 3",
         "tool --token *** --pin *** --password=*** -n 3"},
        {"tool --simPin 1234 --spin 1234", "tool --simPin *** --spin 1234"},
        {"mysql -uadmin -pabc -p 123456 shop", "mysql -u*** -p*** -p *** ***"},
        {"redis-cli -a test auth 1234", "redis-cli -a *** *** ***"},
        {"env MODE=secretive DB_PW=1 tool", "env MODE=*** DB_PW=*** tool"},
        {"curl https://me:p/w@example.com/hooks/T0B1x9?k=v -H 'X-Key: abc'",
         "curl https://***@example.com/hooks/*** -H ***"},
        {"psql postgresql://db/shop?password=abc", "psql postgresql://db/shop?***"},
        {"curl 'https://example.com/?pw=a@b'", "curl https://***"},
        {"curl https://me:cut...", "curl https://***"},
        {"tool c2VjcmV0cGFzcw== 4111111111111111", "tool *** ***"},
        {"tool --token -abc", "tool --token ***"},
        {"sh -c 'echo letmein | sudo -S id'", "sh -c 'echo *** | sudo -S id'"},
        {"sh -c 'cat <<E\nletmein\nE'", "sh -c 'cat <<***'"},
        {"sh -c --=x", "sh -c ***"},
        {"sh -s -- letmein", "sh -s -- ***"},
        {"python3 -c 'login(\"abc\")' letmein", "python3 -c *** ***"},
        {"tool --user 'open quote", "tool --user ***"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_MEMORY char *result = masked(cases[i][0], SYNTAX_ARGUMENTS);
        cr_expect_str_eq(result, cases[i][1]);
        assert_stable(cases[i][0], result, SYNTAX_ARGUMENTS);
    }
}

#define PICK(random, array) (array)[random_next(random) % COUNT_OF(array)]
#define BASE62 "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct secret_kind {
    const char *prefix, *alphabet;
    size_t size;
    const char *suffix;
    bool is_key; /* cannot be mistaken for a word or a number, so it is tested anywhere */
};

static const struct secret_kind secret_kinds[] = {
    {"", BASE62, 24, "", true},
    {"", BASE62 "+/", 40, "", true},
    {"", BASE62 "+/", 22, "==", true},
    {"", BASE62 "-_", 43, "", true},
    {"", "0123456789abcdef", 32, "", true},
    {"ghp_", BASE62, 36, "", true},
    {"eyJhbGci.eyJzdWIi.", BASE62 "-_", 43, "", true},
    {"P", BASE62 "!#$%&*;'\" ", 16, "!", true},
    {"", "abcdefghijklmnopqrstuvwxyz", 9, "", false},
    {"", "abcdefghijklmnopqrstuvwxyz", 8, "42", false},
};

/* The words before the secret's, and the text around the secret in its own word. */
static const char *const places[][3] = {
    {"--token", "", ""},
    {"--anything", "", ""},
    {"-u", "admin:", ""},
    {"", "--password=", ""},
    {"", "--anything=", ""},
    {"", "-p", ""},
    {"-p", "", ""},
    {"", "KEY=", ""},
    {"-e", "ANYTHING=", ""},
    {"", "-Dlogin=", ""},
    {"", "https://me:", "@example.com/a"},
    {"", "--url=postgres://", "@db:5432"},
    {"", "https://example.com/a?x=1&y=", "&z"},
    {"-H", "Authorization: Bearer ", ""},
    {"", "--header=X-Key:", ""},
    {"-c", "import os; login('", "')"},
    {"200", "", ""},
    {"", "", ""}, /* a subcommand's position, so only for a key */
};

static void add_argument(struct text *line, const char *before, const char *text, const char *after)
{
    SCOPED_TEXT word = {0};
    text_printf(&word, "%s%s%s", before, text, after);
    text_add(line, " ");
    text_add_shell_word(line, text_string(&word));
}

static void wrap(struct text *line, struct random *random)
{
    static const char *const prefixes[] = {
        "env A=1",          "sudo -u me", "timeout 5", "ssh host", "docker run --rm image",
        "perf record -g --"};
    static const char *const runners[] = {"sh -c",    "/bin/bash -ec",         "ssh host",
                                          "su me -c", "docker exec box sh -c", "python3 -c"};
    static const char *const scripts[][2] = {
        {"", ""}, {"cd /tmp && ", " >log"}, {"true\n(", ") | cat"}, {"if true; then ", "; fi"}};
    SCOPED_TEXT inner = *line;
    *line = (struct text){0};
    if (random_next(random) % 2)
        return text_printf(line, "%s %s", PICK(random, prefixes), text_string(&inner));
    const char *const *script = PICK(random, scripts);
    text_add(line, PICK(random, runners));
    add_argument(line, script[0], text_string(&inner), script[1]);
}

Test(masking, no_part_of_a_planted_secret_is_left_in_any_place)
{
    enum { TELLING_SIZE = 6 };
    static const char *const programs[] = {"./prog", "curl", "mysql -h 127.0.0.1", "git push",
                                           "python3 job.py"};
    struct random random = {24};
    for (int i = 0; i < CASES; i++) {
        const struct secret_kind *kind = &PICK(&random, secret_kinds);
        const char *const *place =
            places[random_next(&random) % (COUNT_OF(places) - !kind->is_key)];
        SCOPED_TEXT secret = {0};
        SCOPED_TEXT line = {0};
        text_add(&secret, kind->prefix);
        for (size_t n = 0; n < kind->size; n++)
            text_add_bytes(&secret, &kind->alphabet[random_next(&random) % strlen(kind->alphabet)],
                           1);
        text_add(&secret, kind->suffix);
        text_printf(&line, "%s %s", PICK(&random, programs), place[0]);
        add_argument(&line, place[1], text_string(&secret), place[2]);
        text_add(&line, " input.txt");
        for (uint64_t depth = random_next(&random) % 4; depth; depth--)
            wrap(&line, &random);
        enum command_syntax syntax = i % 2 ? SYNTAX_SHELL : SYNTAX_ARGUMENTS;
        SCOPED_MEMORY char *result = masked(text_string(&line), syntax);
        for (size_t at = 0; at + TELLING_SIZE <= secret.chars.count; at++)
            if (memmem(result, strlen(result), secret.chars.items + at, TELLING_SIZE))
                cr_assert_fail("[%s] became [%s]", text_string(&line), result);
        assert_stable(text_string(&line), result, syntax);
    }
}

Test(masking, is_idempotent_for_any_line)
{
    static const char *const pieces[] = {
        " ", " ",    " ",   " ",     "sh",   " -c ", "env", "-p",      "-",  "--",
        "=", "'",    "\"",  "\\",    ";",    "\n",   "(",   ")",       "<<", ">",
        "a", "word", "Zq9", "12",    "/usr", ".c",   "/",   "http://", "@",  "?",
        ":", "$X",   MASK,  "token", "gcc",  " -o ", "\xff"};
    struct random random = {24};
    for (int i = 0; i < 5 * CASES; i++) {
        SCOPED_TEXT line = {0};
        for (uint64_t count = random_next(&random) % 16; count; count--)
            text_add(&line, PICK(&random, pieces));
        enum command_syntax syntax = i % 2 ? SYNTAX_SHELL : SYNTAX_ARGUMENTS;
        SCOPED_MEMORY char *once = masked(text_string(&line), syntax);
        assert_stable(text_string(&line), once, syntax);
    }
}

static sp_error *profile_of_command(const char *line, sp_profile **profile)
{
    SCOPED_TEXT fact = {0};
    sp_labels_id labels;
    text_printf(&fact, "sp.r.command=%s", line);
    TRY(text_check(&fact));
    TRY(profile_begin(profile));
    TRY(sp_profile_add_comment(*profile, text_string(&fact)));
    TRY(sp_profile_add_source(*profile, &(sp_source){"a.c", 1, "int a;\n"}));
    TRY(sp_profile_add_labels(*profile, &(sp_label){.key = LABEL_COMMAND, .text = line}, 1,
                              &labels));
    return sp_profile_add_timed_sample(*profile,
                                       &(sp_sample){.values = &(int64_t){7}, .labels = labels},
                                       &(sp_moment){.start_us = 5, .weight = 1}, 1);
}

static sp_error *mask_a_profile(void *unused)
{
    (void)unused;
    SCOPED_PROFILE *profile = NULL;
    TRY(profile_of_command("sh -c 'tool http://db/a/Zq9x1?k'", &profile));
    return profile_mask_commands(&profile);
}

Test(masking, a_profile_loses_its_secrets_and_nothing_else)
{
    SCOPED_PROFILE *profile = NULL;
    SCOPED_PROFILE *wanted = NULL;
    assert_ok(profile_of_command("tool --token abc", &profile));
    assert_ok(profile_of_command("tool --token ***", &wanted));
    assert_ok(profile_mask_commands(&profile));
    assert_same_profile(profile, wanted);
    fail_each_allocation(mask_a_profile, NULL);
}
