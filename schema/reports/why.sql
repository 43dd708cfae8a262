-- Why each function is slow. Fetch latency, load latency and mispredicts have no common unit, so
-- no sums are compared. Each sign of a stall is a rate with a threshold above which it is worth a
-- look, and its score is rate ÷ threshold. The highest score names the cause.

CREATE VIEW stall_rules (sign, cause, threshold_pct, evidence) AS VALUES
    ('l1i',        'instruction cache', 10, 'of %d fetches missed L1i'),
    ('l2i',        'instruction cache',  3, 'of %d fetches missed L2'),
    ('itlb',       'iTLB',              10, 'of %d fetches missed the L1 iTLB'),
    ('itlb walk',  'iTLB',               2, 'of %d fetches walked the page table'),
    ('op cache',   'op cache',          20, 'of %d fetches missed the op cache but not L1i'),
    ('dram',       'DRAM',               2, 'of %d loads came from local DRAM'),
    ('remote',     'remote memory',      1, 'of %d loads came from another NUMA node'),
    ('dtlb',       'dTLB',              20, 'of %d accesses missed the L1 dTLB'),
    ('dtlb walk',  'dTLB',               3, 'of %d accesses walked the page table'),
    ('mispredict', 'mispredicts',        5, 'of %d branches were mispredicted'),
    ('lbr',        'mispredicts',        5, 'of %d taken branches were mispredicted');

CREATE VIEW stall_remedies (cause, next_step) AS VALUES
    ('instruction cache', 'Pack the hot code with BOLT or PGO; see stallscope export bolt'),
    ('iTLB',              'Put the text on huge pages; stallscope report layout bounds the gain'),
    ('op cache',          'Shrink the hot loop (less unrolling and inlining), or apply BOLT'),
    ('DRAM',              'Find the data (report memory --by data); shrink, reorder or prefetch it'),
    ('remote memory',     'Keep threads and their memory on one node; see report memory --by node'),
    ('dTLB',              'Put the data on huge pages (MADV_HUGEPAGE); see report memory --by data'),
    ('mispredicts',       'Find the branch (report branches --by address); remove it, or use PGO'),
    ('none',              'Look for work to leave out: stallscope annotate shows where it is'),
    ('too few samples',   'Record for longer, or at a higher rate'),
    ('no stall data',     'Record with IBS or branch stacks: stallscope doctor says how');

CREATE VIEW stall_causes AS
WITH
-- A rate counts with this many samples and misses. "none" takes more: it claims an absence.
minimum (samples, misses, samples_for_none) AS (VALUES (30, 5, 50)),

-- One stream of each kind, since streams cannot be added. A stream that was filtered by latency
-- has no true rates.
fair_streams AS (
    SELECT * FROM selected_streams
    WHERE scalable AND filter NOT GLOB '*latency=*' AND ' ' || filter || ' ' NOT GLOB '* mmio *'
),
times AS MATERIALIZED (
    SELECT subject, samples, cpu_ns, weight / all_weight AS share FROM events_by_subject
    WHERE stream_id = (SELECT stream_id FROM events_by_subject JOIN fair_streams ON id = stream_id
                       WHERE source = 'time' GROUP BY stream_id
                       ORDER BY filter <> '', sum(samples) DESC LIMIT 1)
),
fetches AS NOT MATERIALIZED (
    SELECT * FROM fetches_by_subject
    WHERE stream_id = (SELECT stream_id FROM fetches_by_subject JOIN fair_streams ON id = stream_id
                       GROUP BY stream_id ORDER BY filter <> '', sum(samples) DESC LIMIT 1)
),
ops AS NOT MATERIALIZED (
    SELECT * FROM ops_by_subject
    WHERE stream_id = (SELECT stream_id FROM ops_by_subject JOIN fair_streams ON id = stream_id
                       GROUP BY stream_id ORDER BY filter <> '', sum(samples) DESC LIMIT 1)
),
jumps AS NOT MATERIALIZED (
    SELECT * FROM jumps_by_subject
    WHERE stream_id = (SELECT stream_id FROM jumps_by_subject JOIN fair_streams ON id = stream_id
                       GROUP BY stream_id ORDER BY filter <> '', sum(count) DESC LIMIT 1)
),

-- By share of time. Without the time event, by share of ops, of fetches or of taken branches.
basis (name) AS MATERIALIZED (
    SELECT CASE WHEN EXISTS (SELECT 1 FROM times)   THEN 'time'
                WHEN EXISTS (SELECT 1 FROM ops)     THEN 'ops'
                WHEN EXISTS (SELECT 1 FROM fetches) THEN 'fetches'
                ELSE 'branches' END
),
ranked AS MATERIALIZED (
    SELECT subject, share, cpu_ns FROM times
    UNION ALL SELECT subject, weight / all_weight, 0 FROM ops     WHERE 'ops' IN basis
    UNION ALL SELECT subject, weight / all_weight, 0 FROM fetches WHERE 'fetches' IN basis
    UNION ALL SELECT subject, weight / all_weight, 0 FROM jumps   WHERE 'branches' IN basis
    ORDER BY 2 DESC, 1 LIMIT (SELECT count FROM wanted_rows)
),
f AS MATERIALIZED (SELECT * FROM fetches WHERE subject IN (SELECT subject FROM ranked)),
o AS MATERIALIZED (SELECT * FROM ops     WHERE subject IN (SELECT subject FROM ranked)),
j AS MATERIALIZED (SELECT * FROM jumps   WHERE subject IN (SELECT subject FROM ranked)),

signs (subject, sign, misses, samples) AS (
              SELECT subject, 'l1i',        ic_misses,     ic_known  FROM f
    UNION ALL SELECT subject, 'l2i',        l2_misses,     completed FROM f
    UNION ALL SELECT subject, 'itlb',       l1_tlb_misses, tlb_known FROM f
    UNION ALL SELECT subject, 'itlb walk',  l2_tlb_misses, tlb_known FROM f
    -- A miss in L1i is one in the op cache too, and remote loads mostly come from DRAM.
    UNION ALL SELECT subject, 'op cache',   max(oc_misses - ic_misses, 0),   oc_known FROM f
    UNION ALL SELECT subject, 'dram',       max(from_dram - from_remote, 0), loads    FROM o
    UNION ALL SELECT subject, 'remote',     from_remote,   loads     FROM o
    UNION ALL SELECT subject, 'dtlb',       l1_tlb_misses, tlb_known FROM o
    UNION ALL SELECT subject, 'dtlb walk',  l2_tlb_misses, tlb_known FROM o
    UNION ALL SELECT subject, 'mispredict', mispredicts,   branches  FROM o
    -- Branch stacks miss the branches that were not taken, so they only stand in for IBS.
    UNION ALL SELECT subject, 'lbr',        mispredicts,   mispredict_known FROM j
              WHERE subject NOT IN (SELECT subject FROM o, minimum WHERE branches >= minimum.samples)
),
-- Each cause with its strongest sign. Beside max(), SQLite takes the other columns from that row.
scores AS (
    SELECT subject, cause,
           max(100.0 * signs.misses / signs.samples / threshold_pct) AS score,
           printf('%.1f%% ' || evidence || ' (threshold %d%%)',
                  100.0 * signs.misses / signs.samples, signs.samples, threshold_pct) AS evidence
    FROM signs JOIN stall_rules USING (sign), minimum
    WHERE signs.samples >= minimum.samples AND signs.misses >= minimum.misses
    GROUP BY subject, cause
),
findings AS MATERIALIZED (
    SELECT *, row_number() OVER (PARTITION BY subject ORDER BY score DESC, cause) AS place
    FROM scores WHERE score >= 1
),
verdicts AS (
    SELECT ranked.*, first.score, second.cause AS runner_up, second.score AS runner_up_score,
           CASE WHEN first.cause IS NOT NULL THEN first.cause
                WHEN max(ifnull(f.samples, 0), ifnull(o.samples, 0), ifnull(j.mispredict_known, 0))
                     >= samples_for_none THEN 'none'
                WHEN EXISTS (SELECT 1 FROM f) OR EXISTS (SELECT 1 FROM o) OR EXISTS (SELECT 1 FROM j)
                     THEN 'too few samples'
                ELSE 'no stall data' END AS cause,
           first.evidence || ifnull('; ' || second.evidence, '') AS evidence,
           printf('%d fetches and %d ops', f.samples, o.samples)
               || ifnull(', and ' || j.count || ' branch records', '') AS seen,
           f.samples AS fetch_samples, o.samples AS op_samples,
           rtrim(iif(f.samples >= samples_for_none, '', 'ibs-fetch,')
                 || iif(o.samples >= samples_for_none, '', 'ibs-op,'), ',') AS missing
    FROM ranked, minimum
    LEFT JOIN findings first  ON first.subject = ranked.subject AND first.place = 1
    LEFT JOIN findings second ON second.subject = ranked.subject AND second.place = 2
    LEFT JOIN f ON f.subject = ranked.subject
    LEFT JOIN o ON o.subject = ranked.subject
    LEFT JOIN j ON j.subject = ranked.subject
)
SELECT
    image, function,                         -- or the columns of --by
    100.0 * share           AS share_pct,    -- of what `share_of` says
    nullif(cpu_ns, 0) / 1e9 AS cpu_seconds,
    cause,
    score,                                   -- times the threshold
    runner_up,                               -- a second cause that is over its threshold
    runner_up_score,
    CASE cause WHEN 'none'            THEN 'no rate is over its threshold in ' || seen
               WHEN 'too few samples' THEN 'only ' || seen
               ELSE evidence END AS evidence,
    next_step,
    fetch_samples,
    op_samples,
    nullif(missing, '')     AS missing,      -- sources with too few samples to rule their causes out
    (SELECT name FROM basis) AS share_of
FROM verdicts
LEFT JOIN subjects USING (subject)
LEFT JOIN stall_remedies USING (cause)
ORDER BY share_pct DESC, subject;
