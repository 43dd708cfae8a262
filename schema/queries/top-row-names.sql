-- The names under which a report would list a row of sums: stream ?1, function ?2, owner ?3, for
-- an edge its target ?4, and run ?5. Columns are named as in the reports.
SELECT y.image, y.function, ty.image AS to_image, ty.function AS to_function,
       nullif(o.pid, -1) AS pid, o.comm, o.service, o.cgroup,
       s.event, s.filter, s.scope, s.scope_name, (SELECT host FROM runs WHERE id = ?5) AS host
FROM streams s
LEFT JOIN functions f  ON f.id = ?2  LEFT JOIN symbols y  ON y.id = f.symbol_id
LEFT JOIN functions tf ON tf.id = ?4 LEFT JOIN symbols ty ON ty.id = tf.symbol_id
LEFT JOIN owners o ON o.id = ?3
WHERE s.id = ?1;
