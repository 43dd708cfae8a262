-- One of the daemon's own costs, in nanoseconds: ?1 is process_cpu_ns or sampling_cpu_ns.
SELECT sum(t.value)
FROM selected_windows w
CROSS JOIN tallies t ON t.window_id = w.id
WHERE t.stream_id = 0 AND t.kind = 'note' AND t.cause = ?1
