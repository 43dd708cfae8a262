#pragma once

struct credentials {
    char *text;
    const char *user; /* NULL if there are none */
    const char *password;
};

/* One line, USER:PASSWORD. With a NULL path: the systemd credential `clickhouse`, if there is one.
 */
int credentials_read(const char *path, struct credentials *credentials);
void credentials_deinit(struct credentials *credentials);
