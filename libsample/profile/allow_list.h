/*
 * The allow-list for masking.h: patterns and words that are known not to be secrets. Each test
 * examines only the text, never the file system, so a command line is masked identically on every
 * machine.
 */
#pragma once

#include "libsample/base/common.h"

/* 200, -1.5, 1e9, 64MiB, 1,2,3 or 127.0.0.1:80, with at most `max_digits` digits. */
bool is_number(const char *text, size_t max_digits);
/* A path from /, ./, ../ or ~/; a name with an extension; or a path of lowercase names. */
bool is_file(const char *text);
/* An identifier that a person chose, such as CFLAGS or max-depth, and not a generated key. */
bool is_name(const char *text, size_t size);
/* One or two lowercase words, as subcommands are: commit, rev-parse. */
bool is_plain_word(const char *text, size_t size);
/* NAME or NAME:PORT. */
bool is_host(const char *text, size_t size);

/* Words that many programs share: build, auto, verbose. */
bool is_common_word(const char *text, size_t size);
/* An option or a variable whose value is masked even if it looks like a number or a file. */
bool is_secret_name(const char *name, size_t size);
/* An option, with its dashes, whose value is a file even if it is a bare word: make -C lib. */
bool is_file_option(const char *option, size_t size);

enum program_trait {
    PROGRAM_KNOWN = 1,
    PROGRAM_RUNS_ANOTHER = 2, /* its first operand is a program or a script: env, python */
    PROGRAM_SHELL = 4,        /* the value of its `c` option is a shell script */
    PROGRAM_LONG_OPTIONS = 8, /* a whole word after one dash is an option's name: gcc, find */
    PROGRAM_TAKES_TEXT = 16,  /* its first operand is not a subcommand: echo */
};

/* A set of enum program_trait; 0 for a program that is not known. */
unsigned program_traits(const char *path);
