-- Would huge pages for text, or BOLT, pay? A row for each build, from IBS fetch.
--
-- The two gains are upper bounds. They suppose that the core did nothing else while a fetch
-- waited, and that every such wait could be removed. They need the time event to be cycles.
CREATE VIEW code_layout AS
WITH fetches AS MATERIALIZED (
    SELECT subject, stream_id, functions.build_id AS build,
           -- The ELF address, where it is known: 2M pages are aligned to that, not to the file.
           iif(detail = -1, NULL, detail + ifnull(address - start, 0)) AS address,
           weight, weighted_latency, bucket, samples, refill_latency, tlb_known, l1_tlb_misses,
           l2_tlb_misses, pages_4k, pages_16k, pages_2m, pages_1g
    FROM selected_fetch_addresses
    JOIN functions ON functions.id = function_id
    JOIN windows ON windows.id = window_id
    JOIN run_subjects USING (run_id)
    WHERE bucket > 0
),
sums AS (
    SELECT subject, stream_id, build,
           sum(samples) AS samples, total(weight) AS weight,
           total(total(weight)) OVER (PARTITION BY stream_id) AS all_weight,
           total(weight) FILTER (WHERE address IS NOT NULL) AS placed_weight,
           sum(pages_4k) AS pages_4k, sum(pages_16k) AS pages_16k,
           sum(pages_2m) AS pages_2m, sum(pages_1g) AS pages_1g,
           sum(pages_4k + pages_16k + pages_2m + pages_1g) AS pages,
           sum(tlb_known) AS tlb_known,
           sum(l1_tlb_misses) AS l1_tlb_misses, sum(l2_tlb_misses) AS l2_tlb_misses,
           sum(refill_latency) AS refill_latency,
           -- Estimates for all fetches, not only the sampled ones. A hit takes under 16 cycles.
           total(refill_latency * weight / samples) AS refill_cycles,
           total(weighted_latency) FILTER (WHERE bucket >= 16) AS slow_fetch_cycles
    FROM fetches
    GROUP BY subject, stream_id, build
),
-- Cache lines, 4K pages and 2M pages, the most fetched first.
blocks AS (
    SELECT subject, stream_id, build, bits, total(weight) AS weight
    FROM fetches, (SELECT 6 AS bits UNION ALL SELECT 12 UNION ALL SELECT 21)
    WHERE address IS NOT NULL
    GROUP BY subject, stream_id, build, bits, address >> bits
),
covered AS (
    SELECT subject, stream_id, build, bits,
           -- The share of fetches that hotter blocks cover; the margin absorbs rounding.
           (total(weight) OVER hottest_first - weight) / total(weight) OVER size + 1e-9 AS before
    FROM blocks
    WINDOW size AS (PARTITION BY subject, stream_id, build, bits),
           hottest_first AS (size ORDER BY weight DESC ROWS UNBOUNDED PRECEDING)
),
footprints AS (
    SELECT subject, stream_id, build,
           sum(bits = 6 AND before < 0.90)  AS lines_90,
           sum(bits = 6 AND before < 0.99)  AS lines_99,
           sum(bits = 12 AND before < 0.90) AS pages_4k_90,
           sum(bits = 12 AND before < 0.99) AS pages_4k_99,
           sum(bits = 21 AND before < 0.90) AS pages_2m_90,
           sum(bits = 21 AND before < 0.99) AS pages_2m_99
    FROM covered
    GROUP BY subject, stream_id, build
),
times AS (
    SELECT subject, functions.build_id AS build, filter, total(weight) AS cycles
    FROM selected_events
    JOIN streams ON streams.id = stream_id AND source = 'time' AND role = 'cycles'
    JOIN functions ON functions.id = function_id
    JOIN windows ON windows.id = window_id
    JOIN run_subjects USING (run_id)
    GROUP BY subject, build, filter
)
SELECT
    -- the columns of --by
    builds.image,
    nullif(builds.build_id, '') AS build_id,
    samples,
    100.0 * weight / all_weight AS share_pct,  -- of fetches

    100.0 * pages_4k  / pages AS page_4k_pct,
    100.0 * pages_16k / pages AS page_16k_pct,
    100.0 * pages_2m  / pages AS page_2m_pct,
    100.0 * pages_1g  / pages AS page_1g_pct,
    100.0 * l1_tlb_misses / tlb_known AS l1_tlb_miss_pct,
    100.0 * l2_tlb_misses / tlb_known AS l2_tlb_miss_pct,
    refill_latency,  -- sum of sampled iTLB refill cycles

    -- How many cache lines or pages cover 90% and 99% of the fetches whose address is kept.
    lines_90, lines_99, pages_4k_90, pages_4k_99, pages_2m_90, pages_2m_99,
    100.0 * placed_weight / weight AS address_known_pct,

    -- Of the build's cycles: those spent on iTLB refills, and on any slow fetch.
    iif(scalable, min(100.0 * refill_cycles / cycles, 100.0), NULL)     AS max_huge_page_gain_pct,
    iif(scalable, min(100.0 * slow_fetch_cycles / cycles, 100.0), NULL) AS max_bolt_gain_pct,
    nullif(streams.filter, '') AS filter
FROM sums
JOIN builds ON builds.id = sums.build
JOIN streams ON streams.id = sums.stream_id
LEFT JOIN footprints USING (subject, stream_id, build)
LEFT JOIN times USING (subject, build, filter)
LEFT JOIN subjects USING (subject)
ORDER BY share_pct DESC, subject, build, stream_id;
