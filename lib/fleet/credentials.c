#include "lib/fleet/credentials.h"

#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "lib/util/error.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

int credentials_read(const char *path, struct credentials *credentials)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");
    _cleanup_free_ char *from_systemd = folder ? xasprintf("%s/clickhouse", folder) : NULL;
    if (!path && from_systemd && file_exists("%s", from_systemd))
        path = from_systemd;
    if (!path)
        return 0;

    char *line = credentials->text = file_read_text("%s", path);
    if (!line)
        return fail_errno("cannot read the credentials in %s: %m", path);
    if (text_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, " \t\r\n");
    char *colon = strchr(line, ':');
    if (!colon || strpbrk(line, "\r\n"))
        return fail(EINVAL, "%s must hold one line, USER:PASSWORD", path);
    *colon = '\0';
    credentials->user = line;
    credentials->password = colon + 1;
    return 0;
}

void credentials_deinit(struct credentials *credentials)
{
    free(credentials->text);
}
