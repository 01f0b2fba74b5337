/* The demo: counts the words in some files, with one line that is worth changing. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SECONDS
#define SECONDS 1
#endif

enum { MAX_WORDS = 20000, MAX_LENGTH = 32 };

struct word {
    char text[MAX_LENGTH];
    long count;
};

static struct word words[MAX_WORDS];
static int word_count;

__attribute__((noinline)) static struct word *find_word(const char *text)
{
    for (int i = 0; i < word_count; i++)
        if (strcmp(words[i].text, text) == 0)
            return &words[i];
    if (word_count == MAX_WORDS)
        return NULL;
    snprintf(words[word_count].text, MAX_LENGTH, "%s", text);
    return &words[word_count++];
}

__attribute__((noinline)) static void count_words(FILE *file)
{
    char text[MAX_LENGTH];
    int length = 0;
    for (int c; (c = getc(file)) != EOF;) {
        if (isalpha(c) && length < MAX_LENGTH - 1) {
            text[length++] = (char)tolower(c);
        } else if (length) {
            text[length] = '\0';
            length = 0;
            struct word *word = find_word(text);
            if (word)
                word->count++;
        }
    }
}

int main(int argc, char **argv)
{
    /* Again and again, so that there is a second's worth to profile. */
    do {
        for (int i = 1; i < argc; i++) {
            FILE *file = fopen(argv[i], "r");
            if (!file) {
                perror(argv[i]);
                return 1;
            }
            count_words(file);
            fclose(file);
        }
    } while (argc > 1 && clock() < (clock_t)(SECONDS * CLOCKS_PER_SEC));
    printf("%d distinct words\n", word_count);
    return 0;
}
