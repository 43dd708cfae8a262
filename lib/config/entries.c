#include "lib/config/entries.h"

#include <ctype.h>
#include <ini.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

enum {
    MAX_LINES = 5000,
    MAX_LINE_BYTES = 4096,
};

struct reader {
    FILE *file;
    config_entries *entries;
    int line;
    int result;
};

static char *trimmed(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* inih knows only `;` for a comment after a value. */
static void cut_comment(char *line)
{
    for (char *at = line; *at; at++) {
        if ((*at == '#' || *at == ';') && (at == line || isblank((unsigned char)at[-1]))) {
            *at = '\0';
            return;
        }
    }
}

/* 1 for a line, 0 at the end of the file. */
static int read_line(struct reader *reader, char line[MAX_LINE_BYTES + 1])
{
    size_t length = 0;
    int byte = 0;
    while ((byte = getc(reader->file)) != EOF && byte != '\n') {
        if (!byte)
            return fail(EINVAL, "this is not UTF-8 text; save the file as UTF-8");
        if (length && line[length - 1] == '\r' && byte != '\r')
            return fail(EINVAL, "a carriage return is inside the line; end lines with LF or CRLF");
        if (length == MAX_LINE_BYTES)
            return fail(EINVAL, "the line is over %d bytes long; split it", MAX_LINE_BYTES);
        line[length++] = (char)byte;
    }
    line[length] = '\0';
    if (ferror(reader->file))
        return fail_errno("cannot read the file: %m");
    return byte != EOF || length;
}

/*
 * Hands inih one line, without its comment and indentation: inih would take an indented key for
 * more of the value above, and the rest of a long line for a new one.
 */
static char *next_line(char *out, int size, void *context)
{
    struct reader *reader = context;
    char line[MAX_LINE_BYTES + 1] = "";
    if (++reader->line > MAX_LINES)
        reader->result = fail(EINVAL, "the file has over %d lines; shorten it", MAX_LINES);
    else
        reader->result = read_line(reader, line);
    if (reader->result <= 0)
        return NULL;

    char *text = line + (text_starts_with(line, "\xef\xbb\xbf") ? 3 : 0);
    cut_comment(text);
    text = trimmed(text);
    const char *heading_end = *text == '[' ? strchr(text, ']') : NULL;
    if (heading_end && heading_end[1])
        reader->result = fail(EINVAL, "text follows the [section]; move it to a line of its own");
    else if (snprintf(out, size, "%s\n", text) >= size)
        reader->result = fail(
            EINVAL, "the setting is over %d bytes long; shorten it, or repeat the key", size - 2);
    return reader->result < 0 ? NULL : out;
}

static char *unquoted(const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    return quoted ? xstrndup(value + 1, length - 2) : xstrdup(value);
}

static int add_entry(void *context, const char *section, const char *key, const char *value)
{
    struct reader *reader = context;
    _cleanup_free_ char *heading = xstrdup(section);
    for (char *at = heading; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    vec_push(reader->entries, (struct config_entry){xstrdup(trimmed(heading)), xstrdup(key),
                                                    unquoted(value), reader->line});
    return 1;
}

int config_entries_read(const char *path, config_entries *entries)
{
    _cleanup_fclose_ FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno("cannot read the config file %s: %m", path);
    struct reader reader = {file, entries};
    int bad_line = ini_parse_stream(next_line, &reader, add_entry, &reader);
    if (bad_line)
        return fail(EINVAL, "%s:%d: expected [section], key = value or a # comment", path,
                    bad_line);
    return reader.result < 0 ? fail_within(reader.result, "%s:%d", path, reader.line) : 0;
}

void config_entries_deinit(config_entries *entries)
{
    vec_for_each(entry, entries) {
        free(entry->section);
        free(entry->key);
        free(entry->value);
    }
    vec_free(entries);
}
