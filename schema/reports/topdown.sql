-- What became of the dispatch slots (Zen 4 and later). Every column is a percentage of all slots:
-- cycles × the core's dispatch width. Level 1 adds up to about 100, and each pair of level 2 to
-- its parent. `scope` says whose slots they are: the host's, the recorded target's or a cgroup's.
--
-- The counters run in small groups, so each ratio is taken within its group first.
CREATE VIEW topdown_split AS
WITH counter_groups AS (
    SELECT subject, scope, scope_name, filter,
           min(running_ns / enabled_ns) AS coverage,
           sum(slots)  FILTER (WHERE role = 'cycles')                  AS slots,
           sum(scaled) FILTER (WHERE role = 'cycles')                  AS cycles,
           sum(scaled) FILTER (WHERE role = 'frontend_slots')          AS frontend_slots,
           sum(scaled) FILTER (WHERE role = 'frontend_latency_cycles') AS empty_cycles,
           sum(scaled) FILTER (WHERE role = 'backend_slots')           AS backend_slots,
           sum(scaled) FILTER (WHERE role = 'smt_slots')               AS smt_slots,
           sum(scaled) FILTER (WHERE role = 'dispatched_ops')          AS dispatched,
           sum(scaled) FILTER (WHERE role = 'retired_ops')             AS retired,
           sum(scaled) FILTER (WHERE role = 'microcode_ops')           AS microcoded,
           sum(scaled) FILTER (WHERE role = 'branch_misses')           AS mispredicts,
           sum(scaled) FILTER (WHERE role = 'resyncs')                 AS resyncs,
           sum(scaled) FILTER (WHERE role = 'load_not_complete')       AS waiting_for_load,
           sum(scaled) FILTER (WHERE role = 'not_complete')            AS waiting
    FROM counts_by_subject JOIN streams ON streams.id = stream_id
    WHERE counter_group GLOB 'topdown_*'
    GROUP BY subject, scope, scope_name, filter, counter_group
),
-- One group has the counters for each ratio; max() picks its value from among the NULLs.
ratios AS (
    SELECT subject, scope, scope_name, filter,
           100 * min(coverage)                                      AS coverage,
           100 * max(frontend_slots / slots)                        AS frontend,
           100 * max(empty_cycles / cycles)                         AS frontend_latency,
           100 * max(max(dispatched - retired, 0) / slots)          AS speculation,
           100 * max(backend_slots / slots)                         AS backend,
           100 * max(retired / slots) FILTER (WHERE dispatched > 0) AS retiring,
           100 * max(smt_slots / slots)                             AS smt,
           max(mispredicts / (mispredicts + resyncs))               AS mispredicted_part,
           max(waiting_for_load / waiting)                          AS memory_part,
           max(microcoded / retired)                                AS microcoded_part
    FROM counter_groups
    GROUP BY subject, scope, scope_name, filter
)
SELECT
    -- the columns of --by
    scope,
    nullif(scope_name, '') AS scope_name,

    frontend    AS frontend_bound_pct,   -- no op had been fetched and decoded
    speculation AS bad_speculation_pct,  -- the op never retired
    backend     AS backend_bound_pct,    -- there was no room for the op
    retiring    AS retiring_pct,         -- useful work
    smt         AS smt_contention_pct,   -- the core's other thread had the slot

    frontend_latency                      AS frontend_latency_pct,    -- cycles with no op at all
    max(frontend - frontend_latency, 0.0) AS frontend_bandwidth_pct,  -- some ops, but too few
    speculation * mispredicted_part       AS mispredicts_pct,
    speculation * (1 - mispredicted_part) AS restarts_pct,
    backend * memory_part                 AS memory_bound_pct,
    backend * (1 - memory_part)           AS core_bound_pct,
    retiring * microcoded_part            AS microcode_pct,
    retiring * (1 - microcoded_part)      AS fast_path_pct,

    coverage           AS coverage_pct,  -- of the time, the rarest group was on the hardware
    nullif(filter, '') AS filter
FROM ratios
LEFT JOIN subjects USING (subject)
ORDER BY subject, scope <> 'target', scope <> 'host', scope_name;
