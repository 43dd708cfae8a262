-- Matches the functions of the builds that the wanted windows may use, and adds those that are new.
-- They keep the source's order, so that its rows of sums can be appended.

CREATE TEMP TABLE last_function AS SELECT coalesce(max(id), 0) AS id FROM main.functions;
INSERT INTO function_map
SELECT f.id,
       coalesce(iif(b.known, (SELECT id FROM main.functions m
                              WHERE m.build_id = b.new AND m.start = f.start AND m.size = f.size),
                    NULL),
                unused_function_id())
FROM source.functions f NOT INDEXED CROSS JOIN build_map b ON b.old = f.build_id AND b.wanted
WHERE EXISTS (SELECT 1 FROM window_map);

-- A name that any host knows is given to the samples of all, also to those merged before.
CREATE TEMP TABLE learnt (id INTEGER PRIMARY KEY, address, symbol_id, mangled);
INSERT INTO learnt
SELECT m.id, f.address, new_symbol(f.symbol_id), f.mangled FROM build_map b
CROSS JOIN main.functions m ON m.build_id = b.new AND m.unnamed IS NOT NULL
CROSS JOIN source.functions f ON f.build_id = b.old AND f.start = m.start AND f.size = m.size
WHERE b.known AND f.unnamed IS NULL
  AND b.new IN (SELECT id FROM main.builds  -- only these can have a function without a name
                WHERE image IN (SELECT image FROM main.symbols WHERE function = '[unknown]'));
UPDATE main.functions
SET (address, symbol_id, mangled, unnamed)
  = (SELECT address, symbol_id, mangled, NULL FROM learnt WHERE learnt.id = functions.id)
WHERE id IN (SELECT id FROM learnt);

INSERT OR ROLLBACK INTO main.functions (id, build_id, start, size, address, symbol_id, mangled,
                                        unnamed)
SELECT new, new_build(build_id), start, size, address, new_symbol(symbol_id), mangled, unnamed
FROM function_map CROSS JOIN source.functions ON id = old
WHERE new > (SELECT id FROM last_function);
