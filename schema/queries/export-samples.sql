-- Samples of one build (?1) and stream (?2) by linker symbol and offset, weighted like the edges.
WITH sampled AS (
    SELECT coalesce(mangled, function) AS name, detail - start AS offset,
           total(weight) AS weight, total(samples) AS samples
    FROM selected_events
    CROSS JOIN functions f ON f.id = function_id
    CROSS JOIN symbols s ON s.id = symbol_id
    WHERE stream_id = ?2 AND build_id = ?1 AND detail >= 0 AND unnamed IS NULL
      -- Namesakes cannot be told apart here.
      AND name NOT IN (SELECT mangled FROM functions WHERE build_id = ?1 AND mangled IS NOT NULL
                       GROUP BY mangled HAVING count(*) > 1)
    GROUP BY f.id, detail
)
SELECT name, offset, max(round(weight * total(samples) OVER () / total(weight) OVER ()), 1) AS samples
FROM sampled
ORDER BY name, offset
