-- Windows that are past their time, oldest first. ?1 to ?4 are how long each tier is kept.
-- A fine window goes early only if a coarser one holds its samples.
SELECT w.id
FROM windows w, (SELECT max(recorded_ms) AS now FROM windows)
WHERE now - w.recorded_ms > ?4
   OR (now - w.recorded_ms > CASE w.tier WHEN 0 THEN ?1 WHEN 1 THEN ?2 WHEN 2 THEN ?3 END
       AND w.id NOT IN (SELECT id FROM coarsest_windows WHERE id = w.id))
ORDER BY w.id
