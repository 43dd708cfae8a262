-- The builds whose symbols would name the most samples.
SELECT b.image,
       b.build_id AS build,
       f.unnamed AS cause,
       sum(f.samples) AS samples,
       -- Of all stored samples.
       100.0 * sum(f.samples) / (SELECT sum(samples) FROM status_functions) AS share_pct
FROM status_functions f
JOIN builds b ON b.id = f.build_id
WHERE f.unnamed IN ('stripped', 'no_binary', 'no_symbol')
GROUP BY b.image, b.build_id, f.unnamed
ORDER BY 4 DESC, 1
LIMIT 10
