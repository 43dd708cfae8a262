-- The programs and libraries that pass the filters and have branch records; or, if none has, samples.
WITH branched AS (SELECT function_id, total(weight) AS weight FROM selected_edges GROUP BY 1),
candidates AS (
    SELECT * FROM branched
    UNION ALL
    SELECT function_id, total(weight) FROM selected_events
    WHERE NOT EXISTS (SELECT 1 FROM branched) GROUP BY 1
)
SELECT b.id, image, b.build_id, path, 100 * total(weight) / total(total(weight)) OVER () AS share_pct
FROM candidates
JOIN functions f ON f.id = function_id
JOIN builds b ON b.id = f.build_id
WHERE NOT kernel AND b.build_id <> '' AND image NOT GLOB '[[]*]'
GROUP BY b.id
ORDER BY share_pct DESC
