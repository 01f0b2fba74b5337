/*
 * The allow-list behind masking.h: the shapes and the words that are known to be no secret.
 * Each test looks at the text alone, and never at the file system, so that a command line is masked
 * alike on every machine.
 */
#pragma once

#include "libsample/base/common.h"

/* 200, -1.5, 1e9, 64MiB, 1,2,3 or 127.0.0.1:80, of at most `most_digits` digits. */
bool is_number(const char *text, size_t most_digits);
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
bool names_a_secret(const char *name, size_t size);
/* An option, with its dashes, whose value is a file even if it is a bare word: make -C lib. */
bool names_a_file(const char *option, size_t size);

enum program_trait {
    PROGRAM_KNOWN = 1,
    PROGRAM_RUNS_ANOTHER = 2, /* its first operand is a program or a script: env, python */
    PROGRAM_SHELL = 4,        /* the value of its option c is a shell script */
    PROGRAM_LONG_OPTIONS = 8, /* a whole word after one dash is an option's name: gcc, find */
    PROGRAM_TAKES_TEXT = 16,  /* its first operand is no subcommand: echo */
};

/* A set of enum program_trait; 0 for a program that is not known. */
unsigned program_traits(const char *path);
