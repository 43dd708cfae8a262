#include "cli/annotate/source_files.h"

#include "lib/symbols/open.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

enum {
    MAX_SOURCE_SIZE = 32 << 20,
    MAX_LINE_SIZE = 400,
};

/* Another user's binary can name any path, and must not get private files onto root's screen. */
static bool may_show(const struct stat *source, const struct stat *binary)
{
    return (source->st_mode & S_IROTH) || (source->st_uid == binary->st_uid && source->st_uid != 0);
}

static void read_lines(struct source_files *sources, struct source_file *file)
{
    int fd = path_open_regular(-1, file->path);
    _cleanup_fclose_ FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
    struct stat status;
    if (!in || fstat(fd, &status) < 0 || status.st_size == 0 || status.st_size > MAX_SOURCE_SIZE ||
        !may_show(&status, &sources->binary))
        return;
    sources->any_newer |= status.st_mtime > sources->binary.st_mtime;
    _cleanup_free_ char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, in) > 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        vec_push(&file->lines, xstrndup(line + strspn(line, " "), MAX_LINE_SIZE));
    }
}

const char *source_files_line(struct source_files *sources, const char *path, int line)
{
    struct source_file *found = NULL;
    vec_for_each(file, &sources->files)
        if (text_equal(file->path, path))
            found = file;
    if (!found) {
        vec_push(&sources->files, (struct source_file){xstrdup(path)});
        found = &sources->files.items[sources->files.count - 1];
        read_lines(sources, found);
    }
    return line > 0 && (size_t)line <= found->lines.count ? found->lines.items[line - 1] : NULL;
}

void source_files_deinit(struct source_files *sources)
{
    vec_for_each(file, &sources->files) {
        vec_for_each(line, &file->lines)
            free(*line);
        vec_free(&file->lines);
        free(file->path);
    }
    vec_free(&sources->files);
}
