-- Windows that are past their time, oldest first. ?1 to ?4 are how long each tier is kept, and ?5
-- is the time recorded so far. A fine window goes early only if a coarser one holds its samples.
SELECT w.id
FROM windows w
WHERE ?5 - w.recorded_ms > ?4
   OR (?5 - w.recorded_ms > CASE w.tier WHEN 0 THEN ?1 WHEN 1 THEN ?2 WHEN 2 THEN ?3 END
       AND w.id NOT IN (SELECT id FROM coarsest_windows WHERE id = w.id))
ORDER BY w.id
