-- Counted events, and the share of the time in which each was on the hardware.
SELECT s.event,
       100.0 * total(c.running_ns) / total(c.enabled_ns) AS coverage_pct
FROM selected_windows w
CROSS JOIN counter_sums c ON c.window_id = w.id
JOIN streams s ON s.id = c.stream_id
GROUP BY s.event
ORDER BY min(s.id)
