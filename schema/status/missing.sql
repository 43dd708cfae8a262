-- Sources that the newest run could not use.
SELECT source, reason, 1 AS missing
FROM missing_sources
WHERE run_id = (SELECT run_id FROM windows ORDER BY id DESC LIMIT 1)
ORDER BY source
