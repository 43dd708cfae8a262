#include <inttypes.h>
#include <limits.h>

#include "cli/clickhouse_options.h"
#include "cli/filters.h"
#include "lib/config/config.h"
#include "lib/fleet/fleet_schema.h"
#include "lib/fleet/push.h"
#include "lib/store/store.h"
#include "lib/util/error.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

struct settings {
    const char *db;
    const char *config;
    bool init;
    const char *cluster;
    struct clickhouse_options server;
    VEC(char *) labels;
};

static void settings_deinit(struct settings *settings)
{
    vec_for_each(label, &settings->labels)
        free(*label);
    vec_free(&settings->labels);
}

static const struct option_spec OPTIONS[] = {
    OPTION_READER_DB(struct settings, db),
    {"config", 0, "FILE", "Take the host's [labels] from here (default: " CONFIG_PATH ")",
     option_text, offsetof(struct settings, config)},
    {"init", 0, NULL, "Create the tables and views on each URL, and send nothing", option_flag,
     offsetof(struct settings, init)},
    {"cluster", 0, "NAME", "With --init: shard over this cluster, and give the URL of every server",
     option_text, offsetof(struct settings, cluster)},
    {0},
};

static int create_schema(struct settings *settings, char **urls)
{
    for (; *urls; urls++) {
        settings->server.url = *urls;
        _cleanup_(clickhouse_destroy) struct clickhouse *server = NULL;
        TRY(clickhouse_create(&settings->server, &server));
        TRY(fleet_schema_create(server, settings->cluster));
        log_info("%s: the database %s is ready", *urls, clickhouse_database(server));
    }
    return 0;
}

static int read_labels(struct settings *settings)
{
    _deinit_(config_deinit) struct config config = {0};
    TRY(config_read(settings->config, &config));
    vec_for_each(entry, &config.entries) {
        _cleanup_free_ char *value = text_clean(entry->value);
        if (text_equal(entry->section, "labels"))
            vec_push(&settings->labels, xasprintf("%s=%s", entry->key, value));
    }
    vec_push(&settings->labels, NULL);
    return 0;
}

static int push(struct settings *settings)
{
    _cleanup_(clickhouse_destroy) struct clickhouse *server = NULL;
    TRY(clickhouse_create(&settings->server, &server));
    TRY(read_labels(settings));
    _cleanup_(store_close) sqlite3 *db = NULL;
    TRY(store_find(settings->db, &settings->db));
    TRY(store_open_reader(settings->db, &db));

    _deinit_(push_result_deinit) struct push_result pushed = {0};
    int result = push_database(server, db, (const char *const *)settings->labels.items, &pushed);
    vec_for_each(gap, &pushed.gaps)
        log_warning("gap: %s", *gap);
    if (pushed.windows)
        log_info("sent %" PRId64 " windows, %" PRId64 " rows", pushed.windows, pushed.rows);
    else if (result == 0)
        log_info("nothing new to send; the daemon's data goes once its hour has closed");
    return result;
}

static int run(int argc, char **argv)
{
    _deinit_(settings_deinit) struct settings settings = {0};
    const struct option_set sets[] = {
        {"Options", OPTIONS, &settings}, {"ClickHouse", CLICKHOUSE_OPTIONS, &settings.server}, {0}};
    struct operands urls;
    TRY(options_parse(&command_push, sets, argc, argv, &urls));
    TRY(operands_expect(&command_push, &urls, 1, settings.init ? INT_MAX : 1));
    if (settings.init)
        return create_schema(&settings, urls.items);
    if (settings.cluster)
        return fail_usage("--cluster goes with --init; the tables know their cluster afterwards");
    settings.server.url = urls.items[0];
    return push(&settings);
}

const struct command command_push = {
    .name = "push",
    .summary = "Send closed windows to ClickHouse",
    .operands = "URL",
    .description = "Sends what ClickHouse does not have yet: the daemon's closed hours, and every\n"
                   "window of a recording or an import. It only reads the database, and is safe\n"
                   "to interrupt and to run again. Read the fleet with 'report --from URL'.",
    .examples = "  stallscope push --init http://localhost:8123\n"
                "  stallscope push --init --cluster prod http://shard1:8123 http://shard2:8123\n"
                "  stallscope push --credentials secret https://clickhouse.example:8443",
    .run = run,
};
