-- The windows of one side of a diff, oldest first, each with the part of it that counts. That is
-- all of it, unless the side is a build (?1), which counts only while it ran. Runs without stream
-- ?2 are left out, and so are the windows in which a daemon was paused.
WITH
sampled AS MATERIALIZED (
    SELECT w.id, w.run_id FROM selected_windows w
    WHERE EXISTS (SELECT 1 FROM tallies WHERE window_id = w.id AND stream_id = ?2)
       OR EXISTS (SELECT 1 FROM counter_sums WHERE window_id = w.id AND stream_id = ?2)
       OR EXISTS (SELECT 1 FROM edge_sums WHERE window_id = w.id AND stream_id = ?2)),
lives AS MATERIALIZED (
    SELECT run_id, min(first_ms) AS first_ms, max(last_ms) AS last_ms
    FROM selected_sightings WHERE ?1 GROUP BY run_id)
SELECT * FROM (
    SELECT w.id, w.run_id, r.host, w.duration_ms,
           iif(?1 AND kind = 'daemon',
               1.0 * (min(w.end_ms, last_ms) - max(w.start_ms, first_ms)) / (w.end_ms - w.start_ms),
               NOT ?1 OR first_ms NOTNULL) AS part
    FROM selected_windows w
    JOIN runs r ON r.id = w.run_id
    LEFT JOIN lives USING (run_id)
    WHERE w.run_id IN (SELECT run_id FROM sampled)
      AND (kind <> 'daemon' OR w.id IN (SELECT id FROM sampled))
    ORDER BY w.start_ms, w.id)
WHERE part > 0;
