#include <sys/stat.h>

#include "lib/store/sql.h"
#include "lib/store/store.h"
#include "lib/util/file.h"
#include "lib/util/hashmap.h"
#include "tests/unit/unit.h"

static uint64_t digest_of_file(const char *path)
{
    static char bytes[1 << 20];
    _cleanup_fclose_ FILE *file = fopen(path, "re");
    CHECK(file);
    return hash_bytes(bytes, fread(bytes, 1, sizeof(bytes), file)).low;
}

static void run_directly(const char *path, const char *script)
{
    sqlite3 *db = NULL;
    CHECK_EQ(sqlite3_open(path, &db), SQLITE_OK);
    CHECK_OK(sql_script(db, script));
    sqlite3_close(db);
}

static void check_refused_untouched(const char *path, const char *reason)
{
    uint64_t before = digest_of_file(path);
    sqlite3 *db = NULL;
    CHECK_FAILS(store_open_writer(path, &db), reason);
    CHECK_FAILS(store_open_reader(path, &db), reason);
    CHECK_EQ(digest_of_file(path), before);
}

static const char *new_database(void)
{
    const char *path = unit_path("new.db");
    _cleanup_(store_close) sqlite3 *db = NULL;
    CHECK_OK(store_open_writer(path, &db));
    CHECK_OK(store_use_wal(db));
    return path;
}

TEST(store_refuses_a_newer_format)
{
    const char *path = new_database();
    run_directly(path, "PRAGMA user_version = 999");
    check_refused_untouched(path, "from a newer stallscope");
}

TEST(store_refuses_other_files)
{
    run_directly(unit_path("other.db"), "CREATE TABLE notes (text)");
    check_refused_untouched(unit_path("other.db"), "not a stallscope database");

    static const char *const TEXTS[] = {"x", "a few words\n"};
    for (size_t i = 0; i < 2; i++) {
        FILE *file = fopen(unit_path("text"), "we");
        CHECK(file && fputs(TEXTS[i], file) >= 0 && fclose(file) == 0);
        check_refused_untouched(unit_path("text"), "not a stallscope database");
    }
}

TEST(store_names_a_bad_path)
{
    sqlite3 *db = NULL;
    CHECK_FAILS(store_open_reader(unit_path("missing.db"), &db), "No such file");
    CHECK(!file_exists("%s", unit_path("missing.db")));
    CHECK_FAILS(store_open_writer(unit_path("no/such.db"), &db), "No such file");
    CHECK_EQ(mkfifo(unit_path("fifo"), 0600), 0);
    CHECK_FAILS(store_open_reader(unit_path("fifo"), &db), "not a stallscope database");
}

TEST(store_opening_again_changes_nothing)
{
    const char *path = new_database();
    CHECK(!file_exists("%s-wal", path));
    uint64_t before = digest_of_file(path);
    sqlite3 *db = NULL;
    CHECK_OK(store_open_writer(path, &db));
    store_close(db);
    CHECK_EQ(digest_of_file(path), before);
}

TEST(store_keeps_the_wal_files_for_a_reader_that_outlasts_the_writer)
{
    const char *path = new_database();
    sqlite3 *writer = NULL, *reader = NULL;
    CHECK_OK(store_open_writer(path, &writer));
    CHECK_OK(store_use_wal(writer));
    CHECK_OK(store_open_reader(path, &reader));
    store_close(writer);
    store_close(reader);
    CHECK(file_exists("%s-wal", path) && file_exists("%s-shm", path));
}
