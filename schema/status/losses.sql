-- Samples that were lost or filtered, and other records that were dropped, by cause.
SELECT s.event,  -- NULL for the run as a whole
       iif(t.kind = 'note', 'lost', t.kind) AS kind,
       t.cause,
       sum(t.value) AS records
FROM selected_windows w
CROSS JOIN tallies t ON t.window_id = w.id
LEFT JOIN streams s ON s.id = t.stream_id
WHERE (t.kind IN ('lost', 'filtered', 'dropped') OR t.cause = 'lost_process_records')
  AND t.value > 0
GROUP BY s.event, t.kind, t.cause
ORDER BY t.kind = 'filtered', records DESC
