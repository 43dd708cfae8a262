-- Writes the statement that copies each table with a window_id, changing old ids to new ones.
WITH columns AS (
    SELECT t.name AS table_name, c.name,
           CASE
               WHEN c.name = 'window_id' THEN 'window_map.new'
               WHEN c.name IN ('stream_id', 'owner_id', 'function_id')
                   THEN format('(SELECT new FROM %s_map WHERE old = %s)',
                               replace(c.name, '_id', ''), c.name)
               WHEN c.name = 'to_function_id'
                   THEN '(SELECT new FROM function_map WHERE old = to_function_id)'
               WHEN c.name = 'detail'
                   THEN 'iif(level = 3 AND detail >= 0,
                             (SELECT new FROM function_map WHERE old = detail), detail)'
               WHEN c.name = 'frames'
                   THEN '(SELECT json_group_array((SELECT new FROM function_map WHERE old = value))
                          FROM json_each(frames))'
               ELSE format('"%w"', c.name)
           END AS value
    FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') c
    WHERE t.name IN ('event_sums', 'fetch_sums', 'op_sums', 'edge_sums', 'range_sums',
                     'counter_sums', 'stacks', 'tallies')
)
SELECT format('INSERT INTO main.%s (%s) SELECT %s FROM window_map CROSS JOIN source.%s
               ON window_id = window_map.old',
              table_name, group_concat(name), group_concat(value), table_name)
FROM columns
GROUP BY table_name
