/* Makes every `open` or every `read` of one file block, until this program ends. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>

int main(int argc, char **argv)
{
    int group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
    if (argc != 3 || group < 0 ||
        fanotify_mark(group, FAN_MARK_ADD,
                      !strcmp(argv[1], "open") ? FAN_OPEN_PERM : FAN_ACCESS_PERM, AT_FDCWD,
                      argv[2]) < 0) {
        perror("fanotify");
        return 1;
    }
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
