/* Gets the names that a table leaves for later. On a live host, one job a round asks for them. */
#include "daemon/processes/state.h"

struct names_job {
    struct job job;
    struct digest key;
    uint32_t load;
    uint64_t round;
    enum naming naming;
    name_question question;
    struct symbol_table *answer;
};

static void adopt(struct images *images, struct binary *binary, const name_question *question,
                  struct symbol_table *answer)
{
    images->table_bytes += answer ? answer->size : 0;
    late_names_adopt(&binary->late, question, answer);
}

static struct job *run(struct job *base, struct workbench *bench)
{
    struct names_job *job = (struct names_job *)base;
    parser_read_names(&bench->parser, &job->question, &job->naming, &job->answer);
    return NULL;
}

static void finish(struct job *base, struct locator *locator)
{
    struct names_job *job = (struct names_job *)base;
    struct binary *binary = binary_find(&locator->images, job->key);
    if (!binary || binary->load != job->load)
        return;
    if (binary->names_job == job)
        binary->names_job = NULL;
    if (job->naming == NAMES_MANGLED)
        binary->late_naming = NAMES_MANGLED;
    adopt(&locator->images, binary, &job->question, TAKE_PTR(job->answer));
}

static void destroy(struct job *base)
{
    struct names_job *job = (struct names_job *)base;
    vec_free(&job->question);
    free(job->answer);
    free(job);
}

static void ask_a_worker(struct locator *locator, struct binary *binary,
                         const struct symbol *symbol)
{
    uint64_t round = workers_round(locator->workers);
    if (!binary->names_job || binary->names_job->round != round) {
        binary->names_job = xmalloc(sizeof(*binary->names_job));
        *binary->names_job = (struct names_job){{run, finish, destroy, .routine = true},
                                                binary->key,
                                                binary->load,
                                                round,
                                                binary->late_naming};
        binary->names_asked_ns = monotonic_ns();
        workers_submit(locator->workers, &binary->names_job->job);
    }
    late_names_ask(&binary->late, binary->table, symbol, &binary->names_job->question);
}

static void ask_and_wait(struct locator *locator, struct binary *binary,
                         const struct symbol *symbol)
{
    name_question question = {0};
    struct symbol_table *answer = NULL;
    late_names_ask(&binary->late, binary->table, symbol, &question);
    parser_read_names(symbol_search_parser(recorded_search(locator->recorded)), &question,
                      &binary->late_naming, &answer);
    adopt(&locator->images, binary, &question, answer);
    vec_free(&question);
}

enum name_state demangling_get(struct lookup *lookup, struct binary *binary,
                               const struct symbol *symbol, struct symbol_name *name)
{
    struct locator *locator = lookup->locator;
    enum name_state state;
    while ((state = late_names_get(&binary->late, binary->table, symbol, name)) == NAME_WANTED)
        (locator->live ? ask_a_worker : ask_and_wait)(locator, binary, symbol);
    if (state == NAME_AWAITED)
        lookup_wait(lookup, binary->names_asked_ns);
    return state;
}
