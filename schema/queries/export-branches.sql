-- Edges and ranges of one build (?1) and stream (?2). Counts are corrected for rate and coverage,
-- and scaled back to the number of records. An offset outside the build is -1. `shift` turns the
-- function's offsets into ELF addresses, and is NULL if the binary was never seen.
WITH edges AS MATERIALIZED (
    SELECT iif(f.build_id = ?1, from_offset, -1) AS from_offset, f.address - f.start AS from_shift,
           iif(t.build_id = ?1, to_offset, -1) AS to_offset, t.address - t.start AS to_shift,
           f.id <> t.id AS enters, weight, count, weight * mispredicts / count AS mispredicts
    FROM selected_edges
    CROSS JOIN functions f ON f.id = function_id
    CROSS JOIN functions t ON t.id = to_function_id
    WHERE stream_id = ?2 AND ?1 IN (f.build_id, t.build_id) AND from_offset >= 0
),
scale AS (SELECT total(count) / total(weight) AS scale FROM edges),
-- BOLT does not disassemble the PLT, and would call a run in it a mismatch. The PLT's first entry
-- has no name, but its unwind entry spans the others.
plt AS MATERIALIZED (
    SELECT whole.id
    FROM functions entry
    CROSS JOIN symbols s ON s.id = entry.symbol_id
    CROSS JOIN functions whole ON whole.build_id = ?1 AND whole.start <= entry.start
    WHERE entry.build_id = ?1 AND function GLOB '*@plt' AND whole.start + whole.size > entry.start
),
entries AS (
    SELECT to_offset AS from_offset, total(weight * enters) / total(weight) AS from_elsewhere
    FROM edges GROUP BY to_offset
)
SELECT 0 AS is_range, from_offset, max(iif(from_offset < 0, NULL, from_shift)),
       to_offset, max(iif(to_offset < 0, NULL, to_shift)),
       max(round(total(weight) * scale), 1), round(total(mispredicts) * scale)
FROM edges, scale
GROUP BY from_offset, to_offset
UNION ALL
SELECT 1, from_offset, max(address - start), to_offset, max(address - start),
       max(round(total(weight) * scale), 1), round(total(weight * from_elsewhere) * scale)
FROM selected_ranges
CROSS JOIN functions f ON f.id = function_id
CROSS JOIN scale
LEFT JOIN entries USING (from_offset)
WHERE stream_id = ?2 AND build_id = ?1 AND from_offset >= 0 AND f.id NOT IN plt
GROUP BY from_offset, to_offset
ORDER BY 1, 2, 4
