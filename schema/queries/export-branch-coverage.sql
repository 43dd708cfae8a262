-- How well the branch records of one build (?1) and stream (?2) cover it.
WITH own AS (SELECT id FROM functions WHERE build_id = ?1),
edges AS MATERIALIZED (
    SELECT function_id, from_offset >= 0 AS exact, total(weight) AS weight, sum(count) AS count
    FROM selected_edges WHERE stream_id = ?2 AND function_id IN own GROUP BY 1, 2
),
covered AS (SELECT function_id FROM edges WHERE exact)
SELECT format('%d branch records in %d functions', (SELECT sum(count) FROM edges WHERE exact),
              (SELECT count(*) FROM covered))
       || ifnull((SELECT format(', which have %.1f%% of the build''s time',
                                100 * total(weight * (function_id IN covered)) / total(weight))
                  FROM selected_events JOIN streams s ON s.id = stream_id
                  WHERE source = 'time' AND function_id IN own HAVING count(*)), '')
       || ifnull((SELECT format('; %.1f%% of its records were folded, and are missing',
                                100 * total(weight * NOT exact) / total(weight))
                  FROM edges HAVING min(exact) = 0), '')
