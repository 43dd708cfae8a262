-- Two ways to pick windows so that each sample is counted exactly once.

-- The fewest windows. Coarse windows are also the ones that keep the most names.
CREATE VIEW coarsest_windows AS
SELECT w.*
FROM windows w
WHERE NOT EXISTS (
    SELECT 1 FROM windows outer_window
    WHERE outer_window.run_id = w.run_id
      AND outer_window.tier IN (1, 2, 3) AND outer_window.tier > w.tier
      AND outer_window.first_seq <= w.first_seq AND outer_window.last_seq >= w.last_seq);

-- The finest time resolution that is still complete.
CREATE VIEW finest_windows AS
WITH indivisible AS MATERIALIZED (
    -- Windows whose parts are not all there any more.
    SELECT w.*
    FROM windows w
    WHERE w.last_seq - w.first_seq + 1 > (
        SELECT total(part.last_seq - part.first_seq + 1) FROM windows part
        WHERE part.run_id = w.run_id AND part.tier = w.tier - 1 AND part.kept >= w.kept
          AND part.first_seq BETWEEN w.first_seq AND w.last_seq)
)
SELECT *
FROM indivisible
WHERE id NOT IN (
    SELECT part.id
    FROM indivisible whole
    CROSS JOIN windows part
       ON part.run_id = whole.run_id AND part.tier IN (0, 1, 2) AND part.tier < whole.tier
      AND part.first_seq BETWEEN whole.first_seq AND whole.last_seq);
