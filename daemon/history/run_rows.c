#include "daemon/history/run_rows.h"

#include "lib/store/sql.h"
#include "lib/util/error.h"
#include "lib/version.h"

static int describe_run(sqlite3 *db, const struct run_info *info, bool ended, int64_t run_id)
{
    int64_t twin = 0;
    TRY(sql_integer(db, &twin, "SELECT id FROM runs WHERE uid = ? AND id <> ?", "tl", info->uid,
                    run_id));
    if (twin)
        return fail(EEXIST, "this recording is already in %s; use another --db to import it again",
                    sqlite3_db_filename(db, "main"));
    return sql_run(db,
                   "UPDATE runs SET uid = ?1, kind = ?2, target = ?3, host = ?4, boot_id = ?5,"
                   " kernel = ?6, arch = ?7, cpu_vendor = ?8, cpu_name = ?9, microcode = ?10,"
                   " cpu_family = nullif(?11, 0), cpu_model = iif(?11, ?12, NULL),"
                   " cpu_stepping = iif(?11, ?13, NULL), cpus = nullif(?14, 0),"
                   " dispatch_width = nullif(?15, 0), ended = ?16 WHERE id = ?17",
                   "ttttttttttiiiiiil", info->uid, info->kind, info->target, info->host,
                   info->boot_id, info->kernel, info->arch, info->cpu_vendor, info->cpu_name,
                   info->microcode, info->cpu_family, info->cpu_model, info->cpu_stepping,
                   info->cpus, info->dispatch_width, ended, run_id);
}

int run_rows_write(sqlite3 *db, const struct run_description *run, bool ended, int64_t *run_id)
{
    bool is_new = *run_id == 0;
    /* The daemon finds its run again if its file was replaced by an earlier copy. */
    if (is_new)
        TRY(sql_integer(db, run_id, "SELECT id FROM runs WHERE uid = ? AND kind = 'daemon'", "t",
                        run->info.uid));
    if (*run_id == 0) {
        TRY(sql_run(db,
                    "INSERT INTO runs (uid, database_id, kind, target, start_ms, version, host)"
                    " SELECT '', value, '', '', ?, '" STALLSCOPE_VERSION "', ''"
                    " FROM meta WHERE key = 'database_id'",
                    "l", run->start_ms));
        *run_id = sqlite3_last_insert_rowid(db);
    }
    if (is_new || ended)
        TRY(describe_run(db, &run->info, ended, *run_id));
    if (!is_new && !run->missing_changed)
        return 0;
    vec_for_each(missing, &run->missing)
        TRY(sql_run(db,
                    "INSERT INTO missing_sources VALUES (?1, ?2, ?3)"
                    " ON CONFLICT DO UPDATE SET reason = ?3 WHERE reason <> ?3",
                    "ltt", *run_id, missing->source, missing->reason));
    return 0;
}

int run_rows_write_sightings(sqlite3 *db, struct dimensions *dimensions, const struct batch *batch,
                             int64_t run_id, bool exact)
{
    _cleanup_statement_ sqlite3_stmt *upsert = NULL;
    TRY(sql_prepare(
        db, &upsert,
        "INSERT INTO sightings (run_id, service, build_id, first_ms, last_ms)"
        " VALUES (?1, coalesce(?2, ''), ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET first_ms = min(first_ms, ?4), last_ms = ?5 WHERE ?6",
        ""));
    const struct catalog *catalog = dimensions->catalog;
    vec_for_each(sighting, &batch->sightings) {
        uint32_t build = catalog_function_info(catalog, sighting->key.build)->build;
        int64_t build_id = 0;
        TRY(dimensions_build(dimensions, build, &build_id));
        TRY(sql_bind(upsert, "ltllli", run_id,
                     catalog_owner_info(catalog, sighting->key.service)->service, build_id,
                     sighting->first_ms, sighting->last_ms, exact));
        TRY(sql_step(upsert));
    }
    return 0;
}
