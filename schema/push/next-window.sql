-- The window of a run (?1) to send next, when all up to ?2 has been sent. The daemon's hours are
-- sent; a day stands in only for hours that expired first.
SELECT w.id, first_seq, last_seq, w.start_ms, tier
FROM windows w JOIN runs r ON r.id = run_id
WHERE run_id = ?1 AND last_seq > ?2 AND kept > 0
  AND tier IN (iif(kind = 'daemon', 2, 0), 3)
ORDER BY max(first_seq, ?2 + 1), tier
LIMIT 1
