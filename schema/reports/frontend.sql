-- Where instruction fetch waited (IBS fetch). Latencies are core cycles, from the start of a fetch
-- to its end. Fetches overlap each other and execution, so these cycles are not time lost.
--
-- A miss rate is of the fetches that could report that miss. It is NULL if none could, because
-- the CPU lacks the bit or gets it wrong: SQLite's x / 0 is NULL.
CREATE VIEW frontend_stalls AS
SELECT
    image, function,  -- or the columns of --by
    latency,          -- sum over the samples
    samples,
    100.0 * oc_misses     / oc_known  AS oc_miss_pct,      -- op cache; Zen 4 and later
    100.0 * l2_misses     / completed AS l2_miss_pct,
    100.0 * l3_misses     / oc_known  AS l3_miss_pct,      -- Zen 4 and later
    100.0 * l1_tlb_misses / tlb_known AS l1_tlb_miss_pct,
    100.0 * l2_tlb_misses / tlb_known AS l2_tlb_miss_pct,  -- page walks
    100.0 * ic_misses     / ic_known  AS ic_miss_pct,      -- L1 instruction cache
    1.0 * latency / samples           AS avg_latency,
    100.0 * weighted_latency / all_weighted_latency AS latency_share_pct,

    -- The mean of the power-of-two bucket in which the percentile lies.
    CASE WHEN upto_1 >= p50 THEN mean_1          WHEN upto_16 >= p50 THEN mean_16
         WHEN upto_32 >= p50 THEN mean_32        WHEN upto_64 >= p50 THEN mean_64
         WHEN upto_128 >= p50 THEN mean_128      WHEN upto_256 >= p50 THEN mean_256
         WHEN upto_512 >= p50 THEN mean_512      WHEN upto_1024 >= p50 THEN mean_1024
         ELSE mean_2048 END AS p50_latency,
    CASE WHEN upto_1 >= p90 THEN mean_1          WHEN upto_16 >= p90 THEN mean_16
         WHEN upto_32 >= p90 THEN mean_32        WHEN upto_64 >= p90 THEN mean_64
         WHEN upto_128 >= p90 THEN mean_128      WHEN upto_256 >= p90 THEN mean_256
         WHEN upto_512 >= p90 THEN mean_512      WHEN upto_1024 >= p90 THEN mean_1024
         ELSE mean_2048 END AS p90_latency,
    CASE WHEN upto_1 >= p99 THEN mean_1          WHEN upto_16 >= p99 THEN mean_16
         WHEN upto_32 >= p99 THEN mean_32        WHEN upto_64 >= p99 THEN mean_64
         WHEN upto_128 >= p99 THEN mean_128      WHEN upto_256 >= p99 THEN mean_256
         WHEN upto_512 >= p99 THEN mean_512      WHEN upto_1024 >= p99 THEN mean_1024
         ELSE mean_2048 END AS p99_latency,

    100.0 * pages_4k  / pages AS page_4k_pct,
    100.0 * pages_16k / pages AS page_16k_pct,
    100.0 * pages_2m  / pages AS page_2m_pct,
    100.0 * pages_1g  / pages AS page_1g_pct,
    1.0 * refill_latency / refill_known AS avg_refill_latency,  -- of an L1 iTLB miss
    100.0 * completed / samples         AS completed_pct,       -- the rest were aborted or killed
    nullif(filter, '')                  AS filter               -- under which it was recorded
FROM (SELECT *,
             samples * 50 / 100.0 AS p50, samples * 90 / 100.0 AS p90, samples * 99 / 100.0 AS p99,
             pages_4k + pages_16k + pages_2m + pages_1g AS pages
      FROM fetches_by_subject)
LEFT JOIN subjects USING (subject)
LEFT JOIN streams ON streams.id = stream_id
ORDER BY latency_share_pct DESC, subject, stream_id;
