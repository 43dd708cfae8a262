-- Where loads waited for data (IBS op). Latencies are core cycles, from a load's miss in the L1
-- data cache to the data's arrival. Misses overlap, so these cycles are not time lost.
--
-- A rate is of the accesses that could report it, and NULL if none could: x / 0 is NULL.
CREATE VIEW memory_stalls AS
SELECT
    image, function,  -- or the columns of --by
    latency,          -- sum over the loads that missed
    loads,
    stores,
    100.0 * dc_misses      / dc_known      AS dc_miss_pct,      -- L1 data cache; loads and stores
    100.0 * from_dram      / sourced_loads AS dram_pct,         -- local or remote
    100.0 * from_other_ccx / ccx_known     AS other_ccx_pct,    -- of loads; Zen 4 and later
    100.0 * from_remote    / sourced_loads AS remote_pct,       -- another NUMA node
    100.0 * l1_tlb_misses  / tlb_known     AS l1_tlb_miss_pct,
    100.0 * l2_tlb_misses  / tlb_known     AS l2_tlb_miss_pct,  -- page walks
    1.0 * latency / load_misses            AS avg_latency,
    100.0 * weighted_latency / all_weighted_latency AS latency_share_pct,

    -- Of loads that missed: the mean of the power-of-two bucket in which the percentile lies.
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

    100.0 * l2_misses    / l2_known         AS l2_miss_pct,
    100.0 * from_own_ccx / ccx_known        AS own_ccx_pct,  -- this CCX's L3, or a neighbour core
    100.0 * locked       / (loads + stores) AS locked_pct,
    100.0 * misaligned   / (loads + stores) AS misaligned_pct,
    100.0 * uncached     / (loads + stores) AS uncached_pct,
    1.0 * refill_latency / l1_tlb_misses    AS avg_refill_latency,
    1.0 * width_bytes    / width_known      AS avg_width,    -- bytes
    nullif(filter, '')                      AS filter        -- under which it was recorded
FROM (SELECT *,
             load_misses * 50 / 100.0 AS p50,
             load_misses * 90 / 100.0 AS p90,
             load_misses * 99 / 100.0 AS p99,
             iif(source_known > 0, loads, NULL) AS sourced_loads
      FROM ops_by_subject
      WHERE loads + stores > 0)
LEFT JOIN subjects USING (subject)
LEFT JOIN streams ON streams.id = stream_id
ORDER BY latency_share_pct DESC, loads DESC, subject, stream_id;
