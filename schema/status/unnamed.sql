-- Samples without a function name, by cause.
SELECT unnamed AS cause,
       sum(samples) AS samples,
       -- Of all stored samples.
       100.0 * sum(samples) / (SELECT sum(samples) FROM status_functions) AS share_pct
FROM status_functions
WHERE unnamed IS NOT NULL
GROUP BY unnamed
ORDER BY 2 DESC
