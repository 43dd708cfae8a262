-- Samples of every kind by function, for the two queries on unnamed code.
CREATE TEMP TABLE status_functions AS
SELECT f.build_id, f.unnamed, sums.samples
FROM (SELECT function_id, sum(samples) AS samples
      FROM (SELECT function_id, samples FROM selected_events
            UNION ALL SELECT function_id, samples FROM selected_fetches
            UNION ALL SELECT function_id, samples FROM selected_ops)
      GROUP BY function_id) sums
JOIN functions f ON f.id = sums.function_id
