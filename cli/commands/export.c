#include "cli/export/export.h"
#include "cli/filters.h"
#include "lib/store/store.h"
#include "lib/util/error.h"
#include "lib/util/file.h"
#include "lib/util/parse.h"
#include "lib/util/text.h"

static const char *const FORMAT_NAMES[] = {"folded", "pprof", "flamegraph", "bolt", "llvm", NULL};

static const struct format {
    int (*write)(const struct export_request *request, FILE *out);
    bool binary;
    bool for_compilers;
} FORMATS[] = {
    {export_folded},
    {export_pprof, .binary = true},
    {export_flamegraph},
    {export_bolt, .for_compilers = true},
    {export_llvm, .for_compilers = true},
};

struct settings {
    const char *db;
    const char *output;
    text_list symbol_dirs;
    struct export_request request;
};

static void settings_deinit(struct settings *settings)
{
    vec_free(&settings->symbol_dirs);
    store_close(settings->request.db);
}

static int option_weight(const char *text, void *field)
{
    int weight = parse_choice(text, WEIGHT_NAMES);
    TRY(weight);
    *(enum export_weight *)field = weight;
    return 0;
}

static int option_by_host(const char *text, void *field)
{
    if (parse_choice(text, (const char *[]){"host", NULL}) < 0)
        return fail_usage("an export is by stack already, and can add only host");
    *(bool *)field = true;
    return 0;
}

static const struct option_spec OPTIONS[] = {
    OPTION_READER_DB(struct settings, db),
    {"output", 'o', "FILE", "Write to FILE instead of stdout", option_text,
     offsetof(struct settings, output)},
    {"weight", 0, "WEIGHT", "samples (the default), fetch-latency, load-latency or mispredicts",
     option_weight, offsetof(struct settings, request.weight)},
    {"by", 0, "host", "Begin each stack with its host", option_by_host,
     offsetof(struct settings, request.by_host)},
    {"recorded-with", 0, "FILTER",
     "Which samples, where the database has some that were recorded under different filters",
     option_text, offsetof(struct settings, request.recorded_with)},
    {"symbols", 0, "DIR", "For bolt and llvm: also look for the binary here", option_text_list,
     offsetof(struct settings, symbol_dirs)},
    {0},
};

static int check_usage(const struct settings *settings, int index)
{
    const struct format *format = &FORMATS[index];
    const struct export_request *request = &settings->request;
    if (format->binary && !settings->output && isatty(STDOUT_FILENO))
        return fail_usage("%s is binary; name a file with -o", FORMAT_NAMES[index]);
    if (format->for_compilers && request->weight != WEIGHT_SAMPLES)
        return fail_usage("--weight does not apply to %s, which counts branches",
                          FORMAT_NAMES[index]);
    if (format->for_compilers && request->by_host)
        return fail_usage(
            "%s is one profile of one build, so --by does not apply; choose a host with --host",
            FORMAT_NAMES[index]);

    unsigned refused = request->weight == WEIGHT_SAMPLES ? FILTER_LATENCY : FILTER_EVENT;
    _cleanup_free_ char *what =
        xasprintf("export %s --weight %s", FORMAT_NAMES[index], WEIGHT_NAMES[request->weight]);
    return filters_check(&request->filters, FILTER_ALL & ~refused, what);
}

static int deliver(const char *path, const char *db_path, const char *bytes, size_t size)
{
    if (!path || text_equal(path, "-")) {
        fwrite(bytes, 1, size, stdout);
        return 0;
    }
    if (file_is_same(path, db_path))
        return fail_usage("%s is the database itself; name another file with -o", path);
    _cleanup_fclose_ FILE *file = fopen(path, "we");
    if (!file || fwrite(bytes, 1, size, file) != size || fflush(file) != 0)
        return fail_errno("cannot write %s: %m; name another file with -o", path);
    return 0;
}

static int run(int argc, char **argv)
{
    _deinit_(settings_deinit) struct settings settings = {0};
    struct option_set sets[] = {{"Options", OPTIONS, &settings},
                                {"Filters", FILTER_OPTIONS, &settings.request.filters},
                                {0}};
    struct operands operands;
    TRY(options_parse(&command_export, sets, argc, argv, &operands));
    TRY(operands_expect(&command_export, &operands, 1, 1));
    int format = parse_choice(operands.items[0], FORMAT_NAMES);
    TRY(format);
    TRY(check_usage(&settings, format));
    TRY(store_find(settings.db, &settings.db));
    TRY(store_open_reader(settings.db, &settings.request.db));
    settings.request.symbol_dirs = settings.symbol_dirs.items;

    _cleanup_free_ char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);
    if (!memory)
        return fail_errno("%m");
    int result = FORMATS[format].write(&settings.request, memory);
    if (fclose(memory) != 0)
        return fail_errno("%m");
    return result < 0 ? result : deliver(settings.output, settings.db, bytes, size);
}

const struct command command_export = {
    .name = "export",
    .summary = "Write a flame graph, or a profile for pprof, BOLT or LLVM",
    .operands = "FORMAT",
    .description = "Writes the selected samples in another program's format:\n\n"
                   "  folded      one line for each stack\n"
                   "  pprof       gzipped protobuf, with build ids and labels\n"
                   "  flamegraph  one HTML file with zoom, search and colours by stall cause\n"
                   "  bolt        branches of one build, for perf2bolt --pa\n"
                   "  llvm        branches of one build, for llvm-profgen --unsymbolized-profile",
    .examples = "  stallscope export flamegraph --since 1h --service web -o web.html\n"
                "  stallscope export pprof --weight load-latency -o loads.pb.gz\n"
                "  stallscope export bolt --image server -o server.preagg",
    .run = run,
};
