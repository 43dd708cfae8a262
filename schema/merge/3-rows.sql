-- Writes the statement that copies each table with a window_id, changing old ids to new ones.
WITH maps (name, map) AS (
    VALUES ('stream_id', 'stream_map'), ('owner_id', 'owner_map'), ('function_id', 'function_map'),
           ('to_function_id', 'function_map')
),
columns AS (
    SELECT t.name AS table_name, c.name,
           CASE
               WHEN c.name = 'window_id' THEN 'window_map.new'
               WHEN map IS NOT NULL THEN format('for_%s.new', c.name)
               WHEN c.name = 'detail'
                   THEN 'iif(level = 3 AND detail >= 0,
                             (SELECT new FROM function_map WHERE old = detail), detail)'
               WHEN c.name = 'frames' THEN 'renumber_frames(frames)'
               ELSE format('"%w"', c.name)
           END AS value,
           iif(map IS NULL, '',
               format('LEFT JOIN %s for_%s ON for_%s.old = %s', map, c.name, c.name, c.name)) AS joined
    FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') c
    LEFT JOIN maps ON maps.name = c.name
    WHERE t.name IN ('event_sums', 'fetch_sums', 'op_sums', 'edge_sums', 'range_sums',
                     'counter_sums', 'stacks', 'tallies')
)
SELECT format('INSERT OR ROLLBACK INTO main.%s (%s) SELECT %s
               FROM window_map CROSS JOIN source.%s ON window_id = window_map.old %s',
              table_name, group_concat(name), group_concat(value), table_name,
              group_concat(joined, ' '))
FROM columns
GROUP BY table_name
