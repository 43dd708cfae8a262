-- What to give up next to stay under the size limit: a window, and how much of it to keep
-- (a value of windows.kept, or -1 for nothing). Old means more than a day.
WITH candidates AS (
    SELECT w.id, w.kept, w.recorded_ms,
           now - w.recorded_ms > 86400000 AS is_old,
           w.id NOT IN (SELECT id FROM coarsest_windows) AS is_copy
    FROM windows w, (SELECT max(recorded_ms) AS now FROM windows)
    WHERE w.recorded_ms < now
)
SELECT id, iif(is_copy, -1, kept - 1)
FROM candidates
ORDER BY CASE
             WHEN kept = 0 THEN 6              -- edges of builds that still run: last of all
             WHEN is_old AND is_copy THEN 0    -- old time resolution
             WHEN is_old AND kept = 2 THEN 1   -- old addresses and stacks
             WHEN is_old THEN 2                -- the oldest data
             WHEN is_copy THEN 3               -- then the same for the last day
             WHEN kept = 2 THEN 4
             ELSE 5
         END,
         recorded_ms, id
LIMIT 1
