-- Writes the statement that copies each table with a window_id, changing old ids to new ones with
-- the functions of lib/fleet/renumber.h.
WITH columns AS (
    SELECT t.name AS table_name, c.name,
           CASE c.name
               WHEN 'window_id'      THEN 'window_map.new'
               WHEN 'stream_id'      THEN 'new_stream(stream_id)'
               WHEN 'owner_id'       THEN 'new_owner(owner_id)'
               WHEN 'function_id'    THEN 'new_function(function_id)'
               WHEN 'to_function_id' THEN 'new_function(to_function_id)'
               WHEN 'detail' THEN 'iif(level = 3 AND detail >= 0, new_function(detail), detail)'
               WHEN 'frames' THEN 'new_frames(frames)'
               ELSE format('"%w"', c.name)
           END AS value
    FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') c
    WHERE t.name IN ('event_sums', 'fetch_sums', 'op_sums', 'edge_sums', 'range_sums',
                     'counter_sums', 'stacks', 'tallies')
)
SELECT format('INSERT OR ROLLBACK INTO main.%s (%s) SELECT %s
               FROM window_map CROSS JOIN source.%s ON window_id = window_map.old',
              table_name, group_concat(name), group_concat(value), table_name)
FROM columns
GROUP BY table_name
