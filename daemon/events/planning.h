/* The steps of plan_create(), and what they share. */
#pragma once

#include "daemon/events/event_spec.h"
#include "daemon/events/plan.h"

enum {
    MAX_NAMED_EVENTS = 64
};

/* Formats a string that lives as long as the plan. */
const char *plan_text(struct plan *plan, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Records that the source is missing; fails if it was asked for by name. */
int plan_lack(struct plan *plan, const struct sampling_request *request, enum source source,
              const char *reason);
/* A disabled event with an empty filter and role, at the request's rate for its source. */
struct planned_event plan_new_event(const struct sampling_request *request, enum source source,
                                    const char *name);
/* Adds the event, at a rate that the kernel allows. */
void plan_add_event(struct plan *plan, struct planned_event *event);

int plan_ibs(struct plan *plan, const struct sampling_request *request, enum source source);
int plan_lbr(struct plan *plan, const struct sampling_request *request);
/* Gives an event of a core PMU its branch stack. */
int plan_branch_stack(struct plan *plan, struct planned_event *event);
/* Parses a NULL-terminated list of lists, in which no event may occur twice. */
int plan_parse_events(const struct plan *plan, const char *const *lists, event_spec_list *specs);
int plan_sampled_events(struct plan *plan, const struct sampling_request *request);
/* Comes last, since it uses the counters that the sampling events leave. */
int plan_counters(struct plan *plan, const struct sampling_request *request);

static inline bool source_wanted(const struct sampling_request *request, enum source source)
{
    return !request->sources.given || request->sources.named[source];
}

static inline int64_t request_min_period(const struct sampling_request *request)
{
    return request->min_period ?: DEFAULT_MIN_PERIOD;
}
