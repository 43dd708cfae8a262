-- Why each function is slow. Fetch latency, load latency and mispredicts have no common unit, so
-- no sums are compared. Each sign of a stall is a rate with a threshold above which it is worth a
-- look, and its score is rate ÷ threshold. The highest score names the cause.

CREATE VIEW stall_rules (sign, cause, threshold_pct, wording) AS VALUES
    ('l1i',        'instruction cache', 10, 'fetches missed L1i'),
    ('l2i',        'instruction cache',  3, 'fetches missed L2'),
    ('itlb',       'iTLB',              10, 'fetches missed the L1 iTLB'),
    ('itlb walk',  'iTLB',               2, 'fetches walked the page table'),
    ('op cache',   'op cache',          20, 'fetches missed the op cache but not L1i'),
    ('dram',       'DRAM',               2, 'loads came from local DRAM'),
    ('remote',     'remote memory',      1, 'loads came from another NUMA node'),
    ('dtlb',       'dTLB',              20, 'accesses missed the L1 dTLB'),
    ('dtlb walk',  'dTLB',               3, 'accesses walked the page table'),
    ('mispredict', 'mispredicts',        5, 'branches were mispredicted'),
    ('lbr',        'mispredicts',        5, 'taken branches were mispredicted');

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

-- Each step reads the one before it once: SQLite compiles a step anew for every mention.
CREATE VIEW stall_causes AS
WITH
-- A rate counts with this many samples and misses. "none" takes more: it claims an absence.
minimum (least_samples, least_misses, least_for_none) AS (VALUES (30, 5, 50)),

-- Streams cannot be added, so take one of each kind: an unfiltered one, else the largest. One that
-- was filtered by latency or by address has no true rates.
candidates AS (
    SELECT id, source, filter <> '' AS filtered,
           (SELECT total(value) FROM selected_windows w CROSS JOIN tallies ON window_id = w.id
            WHERE stream_id = s.id AND kind = 'stored') AS size
    FROM selected_streams s
    WHERE source <> 'counters' AND scalable
      AND filter NOT GLOB '*latency=*' AND ' ' || filter || ' ' NOT GLOB '* mmio *'
),
chosen AS MATERIALIZED (
    SELECT (SELECT id FROM candidates
            WHERE source = 'time' AND EXISTS (SELECT 1 FROM selected_events WHERE stream_id = id)
            ORDER BY filtered, size DESC) AS time_stream,
           (SELECT id FROM candidates WHERE source = 'ibs-op'
            ORDER BY filtered, size DESC) AS op_stream,
           (SELECT id FROM candidates WHERE source = 'ibs-fetch'
            ORDER BY filtered, size DESC) AS fetch_stream,
           (SELECT id FROM candidates
            WHERE EXISTS (SELECT 1 FROM selected_edges WHERE stream_id = id)
            ORDER BY filtered, size DESC) AS edge_stream
),
-- Rank by share of time. Without the time event, by share of ops, of fetches or of taken branches.
shares (share_of, stream_id, subject, share, cpu_ns) AS (
    SELECT 'time', stream_id, subject, weight / all_weight, cpu_ns FROM events_by_subject
    UNION ALL SELECT 'ops',      stream_id, subject, weight / all_weight, 0 FROM ops_by_subject
    UNION ALL SELECT 'fetches',  stream_id, subject, weight / all_weight, 0 FROM fetches_by_subject
    UNION ALL SELECT 'branches', stream_id, subject, weight / all_weight, 0 FROM jumps_by_subject
),
ranked AS MATERIALIZED (
    SELECT chosen.*, share_of, subject, share, cpu_ns
    FROM chosen
    JOIN shares
      ON stream_id = coalesce(time_stream, op_stream, fetch_stream, edge_stream)
     AND share_of = CASE WHEN time_stream THEN 'time' WHEN op_stream THEN 'ops'
                         WHEN fetch_stream THEN 'fetches' ELSE 'branches' END
    ORDER BY share DESC, subject
    LIMIT (SELECT count FROM wanted_rows)
),
-- A row for each subject and sign.
signs AS MATERIALIZED (
    SELECT ranked.*, stall_rules.*, minimum.*,
           f.samples AS fetch_samples, o.samples AS op_samples, j.mispredict_known AS records,
           CASE sign
               WHEN 'l1i'        THEN f.ic_misses
               WHEN 'l2i'        THEN f.l2_misses
               WHEN 'itlb'       THEN f.l1_tlb_misses
               WHEN 'itlb walk'  THEN f.l2_tlb_misses
               WHEN 'op cache'   THEN f.oc_misses - f.ic_misses    -- an L1i miss is one here too
               WHEN 'dram'       THEN o.from_dram - o.from_remote  -- remote loads are mostly DRAM's
               WHEN 'remote'     THEN o.from_remote
               WHEN 'dtlb'       THEN o.l1_tlb_misses
               WHEN 'dtlb walk'  THEN o.l2_tlb_misses
               WHEN 'mispredict' THEN o.mispredicts
               -- Branch stacks lack the branches that were not taken: they only stand in for IBS.
               WHEN 'lbr'        THEN iif(o.branches >= least_samples, NULL, j.mispredicts)
           END AS misses,
           CASE sign
               WHEN 'l1i'        THEN f.ic_known
               WHEN 'l2i'        THEN f.completed
               WHEN 'itlb'       THEN f.tlb_known
               WHEN 'itlb walk'  THEN f.tlb_known
               WHEN 'op cache'   THEN f.oc_known
               WHEN 'dram'       THEN o.loads
               WHEN 'remote'     THEN o.loads
               WHEN 'dtlb'       THEN o.tlb_known
               WHEN 'dtlb walk'  THEN o.tlb_known
               WHEN 'mispredict' THEN o.branches
               WHEN 'lbr'        THEN j.mispredict_known
           END AS chances
    FROM ranked
    LEFT JOIN fetches_by_subject f ON f.subject = ranked.subject AND f.stream_id = fetch_stream
    LEFT JOIN ops_by_subject o     ON o.subject = ranked.subject AND o.stream_id = op_stream
    LEFT JOIN jumps_by_subject j   ON j.subject = ranked.subject AND j.stream_id = edge_stream
    CROSS JOIN minimum
    CROSS JOIN stall_rules
),
-- A row for each subject and cause. Beside max(), SQLite takes the other columns from the best row.
scores AS (
    SELECT *,
           max(iif(chances >= least_samples AND misses >= least_misses,
                   100.0 * misses / chances / threshold_pct, 0)) AS score,
           printf('%.1f%% of %d %s (threshold %d%%)',
                  100.0 * misses / chances, chances, wording, threshold_pct) AS finding
    FROM signs
    GROUP BY subject, cause
),
places AS (
    SELECT *, row_number()  OVER best_first AS place,
              lead(cause)   OVER best_first AS second_cause,
              lead(score)   OVER best_first AS second_score,
              lead(finding) OVER best_first AS second_finding
    FROM scores
    WINDOW best_first AS (PARTITION BY subject ORDER BY score DESC, cause)
),
verdicts AS (
    SELECT *,
           CASE WHEN score >= 1 THEN cause
                WHEN fetch_samples >= least_for_none OR op_samples >= least_for_none
                  OR records >= least_for_none THEN 'none'
                WHEN coalesce(op_stream, fetch_stream, edge_stream) THEN 'too few samples'
                ELSE 'no stall data' END AS verdict,
           printf('%d fetches and %d ops', fetch_samples, op_samples)
               || ifnull(', and ' || records || ' branch records', '') AS seen
    FROM places
    WHERE place = 1
)
SELECT
    image, function,                         -- or the columns of --by
    100.0 * share           AS share_pct,    -- of what `share_of` says
    nullif(cpu_ns, 0) / 1e9 AS cpu_seconds,
    verdict                 AS cause,
    iif(score >= 1, score, NULL)               AS score,      -- times the threshold
    iif(second_score >= 1, second_cause, NULL) AS runner_up,  -- also over its threshold
    iif(second_score >= 1, second_score, NULL) AS runner_up_score,
    CASE WHEN second_score >= 1           THEN finding || '; ' || second_finding
         WHEN score >= 1                  THEN finding
         WHEN verdict = 'none'            THEN 'no rate is over its threshold in ' || seen
         WHEN verdict = 'too few samples' THEN 'only ' || seen END AS evidence,
    next_step,
    fetch_samples,
    op_samples,
    -- Sources with too few samples here to rule their causes out.
    nullif(rtrim(iif(fetch_samples >= least_for_none, '', 'ibs-fetch,')
              || iif(op_samples >= least_for_none, '', 'ibs-op,'), ','), '') AS missing,
    share_of
FROM verdicts
LEFT JOIN subjects USING (subject)
LEFT JOIN stall_remedies ON stall_remedies.cause = verdict
ORDER BY share_pct DESC, subject;
