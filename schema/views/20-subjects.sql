-- The selected rows summed for each stream and subject; the reports divide these sums. The tables
-- explain the measures. `all_x` is x over all subjects of the stream: the denominator of a share.
-- `upto_N` counts the samples in latency buckets up to N, and `mean_N` is bucket N's mean latency.
--
-- The command line sums by hashing, where SQLite would sort. It takes the measures from this text,
-- so each must be in a form that lib/query/gather.h lists.

CREATE VIEW events_by_subject AS
SELECT stream_id, subject,
    sum(samples) AS samples,
    total(weight) AS weight,
    total(cpu_ns) AS cpu_ns,
    total(total(weight)) OVER stream AS all_weight
FROM selected_events JOIN function_subjects USING (function_id)
GROUP BY stream_id, subject
WINDOW stream AS (PARTITION BY stream_id);

-- A fetch with latency 0 never started, and would only water the rates down.
CREATE VIEW fetches_by_subject AS
SELECT stream_id, subject,
    sum(samples) AS samples,
    sum(latency) AS latency,
    sum(completed) AS completed,
    sum(l2_misses) AS l2_misses,
    sum(ic_known) AS ic_known,
    sum(ic_misses) AS ic_misses,
    sum(oc_known) AS oc_known,
    sum(oc_misses) AS oc_misses,
    sum(l3_misses) AS l3_misses,
    sum(tlb_known) AS tlb_known,
    sum(l1_tlb_misses) AS l1_tlb_misses,
    sum(l2_tlb_misses) AS l2_tlb_misses,
    sum(refill_known) AS refill_known,
    sum(refill_latency) AS refill_latency,
    sum(pages_4k) AS pages_4k,
    sum(pages_16k) AS pages_16k,
    sum(pages_2m) AS pages_2m,
    sum(pages_1g) AS pages_1g,
    total(samples) FILTER (WHERE bucket <= 1) AS upto_1,
    total(samples) FILTER (WHERE bucket <= 16) AS upto_16,
    total(samples) FILTER (WHERE bucket <= 32) AS upto_32,
    total(samples) FILTER (WHERE bucket <= 64) AS upto_64,
    total(samples) FILTER (WHERE bucket <= 128) AS upto_128,
    total(samples) FILTER (WHERE bucket <= 256) AS upto_256,
    total(samples) FILTER (WHERE bucket <= 512) AS upto_512,
    total(samples) FILTER (WHERE bucket <= 1024) AS upto_1024,
    total(latency) FILTER (WHERE bucket = 1) / total(samples) FILTER (WHERE bucket = 1) AS mean_1,
    total(latency) FILTER (WHERE bucket = 16)
        / total(samples) FILTER (WHERE bucket = 16) AS mean_16,
    total(latency) FILTER (WHERE bucket = 32)
        / total(samples) FILTER (WHERE bucket = 32) AS mean_32,
    total(latency) FILTER (WHERE bucket = 64)
        / total(samples) FILTER (WHERE bucket = 64) AS mean_64,
    total(latency) FILTER (WHERE bucket = 128)
        / total(samples) FILTER (WHERE bucket = 128) AS mean_128,
    total(latency) FILTER (WHERE bucket = 256)
        / total(samples) FILTER (WHERE bucket = 256) AS mean_256,
    total(latency) FILTER (WHERE bucket = 512)
        / total(samples) FILTER (WHERE bucket = 512) AS mean_512,
    total(latency) FILTER (WHERE bucket = 1024)
        / total(samples) FILTER (WHERE bucket = 1024) AS mean_1024,
    total(latency) FILTER (WHERE bucket = 2048)
        / total(samples) FILTER (WHERE bucket = 2048) AS mean_2048,
    total(weight) AS weight,
    total(weighted_latency) AS weighted_latency,
    total(total(weight)) OVER stream AS all_weight,
    total(total(weighted_latency)) OVER stream AS all_weighted_latency
FROM selected_fetches JOIN function_subjects USING (function_id)
WHERE bucket > 0
GROUP BY stream_id, subject
WINDOW stream AS (PARTITION BY stream_id);

CREATE VIEW ops_by_subject AS
SELECT stream_id, subject,
    sum(samples) AS samples,
    sum(latency) AS latency,
    sum(tag_to_retire) AS tag_to_retire,
    sum(completion_to_retire) AS completion_to_retire,
    sum(branches) AS branches,
    sum(taken) AS taken,
    sum(mispredicts) AS mispredicts,
    sum(loads) AS loads,
    sum(stores) AS stores,
    sum(load_misses) AS load_misses,
    sum(dc_known) AS dc_known,
    sum(dc_misses) AS dc_misses,
    sum(l2_known) AS l2_known,
    sum(l2_misses) AS l2_misses,
    sum(tlb_known) AS tlb_known,
    sum(l1_tlb_misses) AS l1_tlb_misses,
    sum(l2_tlb_misses) AS l2_tlb_misses,
    sum(refill_latency) AS refill_latency,
    sum(source_known) AS source_known,
    sum(ccx_known) AS ccx_known,
    sum(from_own_ccx) AS from_own_ccx,
    sum(from_other_ccx) AS from_other_ccx,
    sum(from_dram) AS from_dram,
    sum(from_remote) AS from_remote,
    sum(width_known) AS width_known,
    sum(width_bytes) AS width_bytes,
    sum(locked) AS locked,
    sum(misaligned) AS misaligned,
    sum(uncached) AS uncached,
    total(load_misses) FILTER (WHERE bucket <= 1) AS upto_1,
    total(load_misses) FILTER (WHERE bucket <= 16) AS upto_16,
    total(load_misses) FILTER (WHERE bucket <= 32) AS upto_32,
    total(load_misses) FILTER (WHERE bucket <= 64) AS upto_64,
    total(load_misses) FILTER (WHERE bucket <= 128) AS upto_128,
    total(load_misses) FILTER (WHERE bucket <= 256) AS upto_256,
    total(load_misses) FILTER (WHERE bucket <= 512) AS upto_512,
    total(load_misses) FILTER (WHERE bucket <= 1024) AS upto_1024,
    total(latency) FILTER (WHERE bucket <= 1)
        / total(load_misses) FILTER (WHERE bucket <= 1) AS mean_1,
    total(latency) FILTER (WHERE bucket = 16)
        / total(load_misses) FILTER (WHERE bucket = 16) AS mean_16,
    total(latency) FILTER (WHERE bucket = 32)
        / total(load_misses) FILTER (WHERE bucket = 32) AS mean_32,
    total(latency) FILTER (WHERE bucket = 64)
        / total(load_misses) FILTER (WHERE bucket = 64) AS mean_64,
    total(latency) FILTER (WHERE bucket = 128)
        / total(load_misses) FILTER (WHERE bucket = 128) AS mean_128,
    total(latency) FILTER (WHERE bucket = 256)
        / total(load_misses) FILTER (WHERE bucket = 256) AS mean_256,
    total(latency) FILTER (WHERE bucket = 512)
        / total(load_misses) FILTER (WHERE bucket = 512) AS mean_512,
    total(latency) FILTER (WHERE bucket = 1024)
        / total(load_misses) FILTER (WHERE bucket = 1024) AS mean_1024,
    total(latency) FILTER (WHERE bucket = 2048)
        / total(load_misses) FILTER (WHERE bucket = 2048) AS mean_2048,
    total(weight) AS weight,
    total(weighted_latency) AS weighted_latency,
    total(weighted_mispredicts) AS weighted_mispredicts,
    total(total(weight)) OVER stream AS all_weight,
    total(total(weighted_latency)) OVER stream AS all_weighted_latency,
    total(total(weighted_mispredicts)) OVER stream AS all_weighted_mispredicts
FROM selected_ops JOIN function_subjects USING (function_id)
GROUP BY stream_id, subject
WINDOW stream AS (PARTITION BY stream_id);

CREATE VIEW edges_by_subject AS
SELECT stream_id, subject, target,
    sum(count) AS count,
    sum(mispredict_known) AS mispredict_known,
    sum(mispredicts) AS mispredicts,
    total(weight) AS weight,
    total(total(weight)) OVER stream AS all_weight
FROM selected_edges JOIN function_subjects USING (function_id)
                    JOIN function_targets USING (to_function_id)
GROUP BY stream_id, subject, target
WINDOW stream AS (PARTITION BY stream_id);

-- The same branches, wherever they went.
CREATE VIEW jumps_by_subject AS
SELECT stream_id, subject,
    sum(count) AS count,
    sum(mispredict_known) AS mispredict_known,
    sum(mispredicts) AS mispredicts,
    total(weight) AS weight,
    total(total(weight)) OVER stream AS all_weight
FROM selected_edges JOIN function_subjects USING (function_id)
GROUP BY stream_id, subject
WINDOW stream AS (PARTITION BY stream_id);

CREATE VIEW counts_by_subject AS
SELECT stream_id, subject,
    total(count) AS count,
    total(scaled) AS scaled,
    total(slots) AS slots,
    total(enabled_ns) AS enabled_ns,
    total(running_ns) AS running_ns,
    total(duration_ms) AS duration_ms
FROM selected_counters JOIN (SELECT 0 AS subject)
GROUP BY stream_id, subject;
