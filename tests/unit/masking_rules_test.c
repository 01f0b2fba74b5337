/* Each rule of the allow-list, on both sides of its boundary. */
#include "support.h"

#include "libsample/profile/allow_list.h"
#include "libsample/profile/masking.h"

static bool is_short_number(const char *text, size_t size)
{
    (void)size;
    return is_number(text, 6);
}

static bool is_file_name(const char *text, size_t size)
{
    (void)size;
    return is_file(text);
}

static void expect_each(bool (*test)(const char *, size_t), const char *words, bool expected)
{
    SCOPED_MEMORY char *copy = strdup(words);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        cr_expect_eq(test(word, strlen(word)), expected, "%s", word);
}

Test(allow_list, words_are_classified_by_their_form)
{
    static const struct {
        bool (*test)(const char *, size_t);
        const char *accepted, *refused;
    } shapes[] = {
        {is_short_number, "123456 -1.5 +2 :80 .5 1e9 80x24 64MiB 5% 10ms 1,2-3 1/2 2x",
         "1234567 123e4567 1e 12ab 1iB - e9 ms"},
        {is_name, "CFLAGS _a max-depth a.b+c x86_64 a1234 maxDepthLimit",
         "a12345 1a -a a/b a=b aBcDeFgH a1B2C"},
        {is_plain_word, "commit rev-parse abcdefghijkl abcdefghijkl-abcdefghijkl",
         "abcdefghijklm a-abcdefghijklm a-b-c -a Commit a1"},
        {is_host, "db db:5432 a-b_c.example 10.0.0.1:80 [::1]:80", "Db me:pw db. db.:80 :80 [g]:1"},
        {is_file_name,
         "a.c A.S a.mp4 a.html a.sqlite ./A ../A ~/A /usr/A /Users/me@x/~a @args.txt src/lib é.c",
         "word a.word a.C a.1 a.cD a.htm1 a.b/C /a /aB/c /a+b/c Src/lib src/a12345 me@a.com a:b.c "
         "/usr/a=b a."},
        {is_secret_name,
         "auth Bearer cookie credential credentials API_KEY otp pass passcode passphrase passwd "
         "db-password pin SIM_PIN simPin pw pwd secret accessToken",
         "spin tokens keyboard user"},
        {is_file_option, "-C -o --build --dir --directory --file --input --out -output",
         "o output -c --outp --"},
        {is_common_word, "add HEAD x86-64 workers", "ad dd head"},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        expect_each(shapes[i].test, shapes[i].accepted, true);
        expect_each(shapes[i].test, shapes[i].refused, false);
    }
    char name[65];
    memset(name, 'a', sizeof name);
    cr_expect(is_name(name, 64) && !is_name(name, 65));
    cr_expect(!is_common_word("add all", 7));
}

Test(allow_list, programs_match_with_a_version_suffix_and_compilers_with_a_target_prefix)
{
    cr_expect_eq(program_traits("/usr/bin/python3.11"), PROGRAM_KNOWN | PROGRAM_RUNS_ANOTHER);
    cr_expect_eq(program_traits("cc1"), PROGRAM_KNOWN | PROGRAM_LONG_OPTIONS);
    cr_expect_eq(program_traits("gcc-12.10"), PROGRAM_KNOWN | PROGRAM_LONG_OPTIONS);
    cr_expect_eq(program_traits("arm-linux-gcc-12"), PROGRAM_LONG_OPTIONS);
    cr_expect_eq(program_traits("my-sh") | program_traits("git1234567"), 0);
}

/* Text between "{" and "}" must be masked, and everything else must be kept. */
static void expect_masked(const char *marked, enum command_syntax syntax)
{
    SCOPED_TEXT line = {0};
    SCOPED_TEXT expected = {0};
    SCOPED_TEXT result = {0};
    bool is_secret = false;
    for (const char *at = marked; *at; at++) {
        if (*at == '{' || *at == '}') {
            is_secret = *at == '{';
            text_add(&expected, is_secret ? MASK : "");
        } else {
            text_add_bytes(&line, at, 1);
            text_add_bytes(&expected, at, !is_secret);
        }
    }
    text_add_masked(&result, text_string(&line), syntax);
    cr_expect_str_eq(text_string(&result), text_string(&expected));
}

Test(masking, an_argument_is_kept_or_masked_by_its_position)
{
    static const char *const lines[] = {
        "tool 123456789012 {1234567890123} ab {abc} {'a;'} -5 -",
        "tool sub {word} install gcc {Zq9/gcc}",
        "tool -v {word}",
        "tool -- sub",
        "echo {word}",
        "tool -p 65535 -p a.conf -p {auto} -a 80 -a {123456} -a{ab1} -p{80} -p{wd}",
        "tool -xzvf -x{zvfq} -j16 -I/usr/include -u{me1} {-%ab} -verbose",
        "tool -Dapp.mode=fast -Dapp.key={1} -depth=3 -X{y1=3}",
        "tool --out word --out=word --out {Word} --name={word} -o word {word}",
        "tool --token {1} 2 --key {a.pem} -token {1} --token={http://a/b}",
        "tool --token -v --token --dry-run --token {--Zq9x}",
        "tool 1 {secret} {1234} a.key 1234",
        "passwd 1234",
        "tool {--Zq9xK2mP7vB3n} --12 {--123}",
        "tool 1 A=1 {abc=} {abc==} {a12345=1} URL=http://{me}@db/a",
        "tool http://db:80/a/12/b.c/{Zq9/d} http://db?{k} file:///tmp/a jdbc:mysql://db/a",
        "tool http://{me:a@b}@db/ http://{Zq9/a} git+ssh://db",
        "env A=1 timeout 5 Worker sub {word}",
        "sudo -u {someone} {word}",
        "sudo -u user Worker",
        "python3 -m Worker sub",
        "nginx: master process {Word} {word}",
        "nginx: master -v {word}",
        "{me:pw@db} 1",
        "KEY={abc} 1",
        "Zq9xK2mP7vB3n 1",
        "sh -ec 'ls {Word}' name {word}",
        "sh --rc {'ls 1'}",
        "docker exec {box} sh -c 'ls 1'",
        "tool './run --token {1}'",
        "tool {\"a \\\" 1\"} 2 {a\\ 1} {'a\\'} 3",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect_masked(lines[i], SYNTAX_ARGUMENTS);
}

Test(masking, each_command_of_a_script_resets_the_state)
{
    static const char *const scripts[] = {
        "echo {word}; Worker sub && Other sub | Third sub\nFourth sub",
        "tool --token; Worker 1",
        "tool >{word} <{word}",
        "tool 1 $({word})",
        "tool 1 \\\n{word}",
        "tool $HOME \"$MY_DIR\" {$Zq9x} {'$HOME'}",
        "{Zq9xK2mP7vB3n} 1",
        "cat <<{E\n1\nE}",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        expect_masked(scripts[i], SYNTAX_SHELL);
}
