-- One function (?1) as the exports show it. Where the name says nothing, `label` adds the image.
SELECT s.image, function,
       iif(function IN ('[unknown]', '[other]') AND function <> s.image,
           function || ' in ' || s.image, function) AS label,
       mangled, max(start, 0) AS start, kernel, b.id AS build, b.build_id, path
FROM functions f
JOIN symbols s ON s.id = symbol_id
JOIN builds b ON b.id = f.build_id
WHERE f.id = ?1
