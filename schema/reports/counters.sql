-- Counted events. `scope` says whose they are: the whole host's, the recorded target's or one
-- cgroup's. Scopes overlap, so never add them up.
--
-- Counters take turns on the hardware in groups. A ratio is always of two counters in one group,
-- which saw the same moments. That is why several groups count cycles or instructions.
CREATE VIEW counter_totals AS
WITH counts AS (
    SELECT *,
           -- A user's own events have no group, or one named by its members.
           iif(counter_group GLOB '?*' AND counter_group NOT GLOB '*[{,]*', 'built in',
               counter_group) AS family
    FROM counts_by_subject JOIN streams ON streams.id = stream_id
),
compared AS (
    SELECT *,
           sum(scaled) FILTER (WHERE role = 'cycles')       OVER together AS cycles,
           sum(scaled) FILTER (WHERE role = 'instructions') OVER together AS instructions,
           sum(scaled) FILTER (WHERE role = 'aperf') OVER everyone
               / sum(scaled) FILTER (WHERE role = 'mperf') OVER everyone
               * max(count / running_ns) FILTER (WHERE role = 'tsc') OVER everyone AS host_ghz,
           sum(enabled_ns) FILTER (WHERE role = 'cycles') OVER together AS on_cpu_ns,
           row_number() OVER repeats AS nth
    FROM counts
    WINDOW everyone AS (PARTITION BY subject, scope, scope_name),
           together AS (PARTITION BY subject, scope, scope_name, filter, counter_group),
           repeats  AS (PARTITION BY subject, scope, scope_name, filter, family, event
                        ORDER BY counter_group <> 'ipc', running_ns DESC)
)
SELECT
    -- the columns of --by
    scope,
    nullif(scope_name, '') AS scope_name,
    event,
    iif(running_ns > 0, scaled, NULL) AS count,  -- scaled up to the whole time
    iif(running_ns > 0, 1000 * scaled / duration_ms, NULL) AS per_second,  -- on one host
    iif(role IN ('cycles', 'instructions'), instructions / cycles, NULL) AS ipc,
    -- Events in 1,000 instructions.
    iif(role IN ('cycles', 'instructions', 'ref_cycles', 'cpu_time', 'tsc', 'aperf', 'mperf'),
        NULL, 1000 * scaled / instructions) AS mpki,
    -- The clock while not idle. A host's counters are enabled during idle too, a task's are not.
    CASE WHEN role NOT IN ('cycles', 'instructions', 'aperf') THEN NULL
         WHEN scope = 'host' THEN host_ghz
         WHEN filter = '' THEN cycles / on_cpu_ns END AS ghz,
    100 * running_ns / enabled_ns AS coverage_pct,  -- of the time, the counter was on the hardware
    count AS raw_count,
    nullif(filter, '') AS filter
FROM compared
LEFT JOIN subjects USING (subject)
WHERE nth = 1 AND stream_id IN (SELECT id FROM selected_streams)
ORDER BY subject, scope <> 'target', scope <> 'host', scope_name, stream_id;
