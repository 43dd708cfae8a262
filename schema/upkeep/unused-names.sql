-- Removes the rows whose leases have run out, and runs that have no windows left.
-- Only the daemon takes leases that run out, so only its windows count.
CREATE TEMP TABLE oldest AS
SELECT min(w.id) AS any_window, min(iif(w.tier = 0, w.id, NULL)) AS finest_window
FROM windows w JOIN runs r ON r.id = w.run_id
WHERE r.kind = 'daemon';

DELETE FROM owners WHERE keep_until < (SELECT iif(pid >= 0, finest_window, any_window) FROM oldest);

CREATE TEMP TABLE unused_builds AS
SELECT id FROM builds WHERE keep_until < (SELECT any_window FROM oldest);
CREATE TEMP TABLE doubtful_symbols AS
SELECT DISTINCT symbol_id FROM functions WHERE build_id IN unused_builds;

DELETE FROM sightings WHERE build_id IN unused_builds;
DELETE FROM functions WHERE build_id IN unused_builds;
DELETE FROM builds WHERE id IN unused_builds;
DELETE FROM symbols
WHERE id IN doubtful_symbols AND id NOT IN (SELECT symbol_id FROM functions);

DELETE FROM runs WHERE ended AND id NOT IN (SELECT run_id FROM windows);
DELETE FROM missing_sources WHERE run_id NOT IN (SELECT id FROM runs);
DELETE FROM sightings WHERE run_id NOT IN (SELECT id FROM runs);

DROP TABLE oldest;
DROP TABLE unused_builds;
DROP TABLE doubtful_symbols;
