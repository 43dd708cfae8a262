-- Format version 1. These tables are the storage; the views are the interface. Tiers and levels
-- hold the same samples more than once, so summing a table directly counts them more than once.
--
-- Every measure is a sum. `samples` and `latency` are raw. `weight` is the sum of period ÷ coverage,
-- which estimates how many events happened whatever the rate was; it is REAL because a fleet's
-- month overflows 64 bits. An `x_known` column counts the samples that could report x.
-- Times are milliseconds since 1970, UTC. Text from other users is stored as printable UTF-8.

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,  -- database_id: 32 random hex digits
    value TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO meta VALUES ('database_id', lower(hex(randomblob(16))));

-- One `record`, `import` or start of the daemon, and the machine whose samples it took.
CREATE TABLE runs (
    id             INTEGER PRIMARY KEY,
    uid            TEXT NOT NULL UNIQUE,  -- random; for an import, a digest of the recording
    database_id    TEXT NOT NULL,         -- where it was first written
    kind           TEXT NOT NULL,         -- record, daemon, import
    target         TEXT NOT NULL,         -- host, or the pid, cgroup or command
    start_ms       INTEGER NOT NULL,
    ended          INTEGER NOT NULL DEFAULT 0,  -- 1 once no more windows will follow
    version        TEXT NOT NULL,         -- of stallscope
    host           TEXT NOT NULL,
    boot_id        TEXT,
    kernel         TEXT,
    arch           TEXT,
    cpu_vendor     TEXT,
    cpu_name       TEXT,
    cpu_family     INTEGER,
    cpu_model      INTEGER,
    cpu_stepping   INTEGER,
    microcode      TEXT,
    cpus           INTEGER,
    dispatch_width INTEGER                -- top-down slots a cycle
);

-- Why a run has no data from a source.
CREATE TABLE missing_sources (
    run_id INTEGER NOT NULL REFERENCES runs,
    source TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (run_id, source)
) WITHOUT ROWID;

-- A run numbers its finest windows 1, 2, 3, ... A coarser window holds the same samples as the
-- finest ones from first_seq to last_seq, so two windows of a run are either disjoint or nested,
-- and (run uid, tier, first_seq, last_seq) names the same samples in every database. A window is
-- written whole, in one transaction. The day in progress is replaced each hour by a longer one.
CREATE TABLE windows (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id      INTEGER NOT NULL REFERENCES runs,
    tier        INTEGER NOT NULL,  -- 0 finest, 1 minute, 2 hour, 3 day; only the daemon has 1 to 3
    first_seq   INTEGER NOT NULL,
    last_seq    INTEGER NOT NULL,
    start_ms    INTEGER NOT NULL,
    end_ms      INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,  -- by a clock that never steps
    -- How long daemons had been sampling into this database when the window ended. Ages are
    -- differences of this, so that a wrong clock expires nothing.
    recorded_ms INTEGER NOT NULL DEFAULT 0,
    -- Under size pressure: 2 everything, 1 no addresses, stacks or data, 0 edges and ranges only.
    -- Below 2, edges and ranges remain only for builds that were still running.
    kept        INTEGER NOT NULL DEFAULT 2,
    UNIQUE (run_id, tier, first_seq)
);

-- One event under one filter. Different streams are never summed together.
CREATE TABLE streams (
    id            INTEGER PRIMARY KEY,
    source        TEXT NOT NULL,     -- time, event, ibs-fetch, ibs-op, lbr, counters
    event         TEXT NOT NULL,     -- cycles, cpu-clock, ibs-fetch, page-faults, ...
    filter        TEXT NOT NULL,     -- filters and hardware modes; '' for the defaults
    scalable      INTEGER NOT NULL,  -- 0 if the hardware filter makes weights no estimate of a count
    role          TEXT NOT NULL,     -- what formulas know it as: cycles, instructions, ...; or ''
    counter_group TEXT NOT NULL,     -- counters that ran together; or ''
    scope         TEXT NOT NULL,     -- for counters: host, target or cgroup; otherwise ''
    scope_name    TEXT NOT NULL,     -- the target, or the cgroup's path
    UNIQUE (source, event, filter, scalable, role, counter_group, scope, scope_name)
);

-- `keep_until` below is a lease: no window with a greater id refers to the row, so the row can go
-- once all windows up to that id have gone. Writers other than the daemon take it for ever.

-- Whose samples. Only tier 0 has pid, tid, thread and node; folded rows have only the service.
-- What is not known is '' or -1 here, and NULL in the views.
CREATE TABLE owners (
    id         INTEGER PRIMARY KEY,
    service    TEXT NOT NULL,
    cgroup     TEXT NOT NULL,  -- path
    unit       TEXT NOT NULL,  -- the cgroup as a systemd unit, container or pod
    comm       TEXT NOT NULL,  -- of the process
    pid        INTEGER NOT NULL,
    tid        INTEGER NOT NULL,
    thread     TEXT NOT NULL,
    node       INTEGER NOT NULL,
    keep_until INTEGER NOT NULL,
    UNIQUE (pid, tid, node, comm, thread, service, cgroup, unit)
);

CREATE TABLE builds (
    id         INTEGER PRIMARY KEY,
    build_id   TEXT NOT NULL,     -- hex; KIND:DETAIL where there is none; '' for [unknown], [other]
    image      TEXT NOT NULL,     -- base name, [kernel], [vdso], [unknown], [other], ...
    kernel     INTEGER NOT NULL,  -- 1 if it runs in kernel mode
    path       TEXT NOT NULL,     -- where it was first seen
    keep_until INTEGER NOT NULL,
    UNIQUE (build_id, image, kernel)
);

-- A name that lasts across builds; reports group by it.
CREATE TABLE symbols (
    id       INTEGER PRIMARY KEY,
    image    TEXT NOT NULL,
    function TEXT NOT NULL,  -- demangled and distinct within a build; or [unknown], [other], [cut]
    UNIQUE (function, image)
);

-- A function or a data object in one build. Code without a name has a row too, for its unwind
-- entry or its single address, so that naming it later changes this row and no sums. To find a
-- symbol's functions, go through the builds of its image: an index would make each deploy rewrite
-- a page for every function.
CREATE TABLE functions (
    id        INTEGER PRIMARY KEY,
    build_id  INTEGER NOT NULL REFERENCES builds,
    start     INTEGER NOT NULL,  -- offset in the image; negative for [other] and its like
    size      INTEGER NOT NULL,  -- 0 for a single address
    address   INTEGER,           -- ELF address of `start`, as addr2line wants it
    symbol_id INTEGER NOT NULL REFERENCES symbols,
    mangled   TEXT,              -- NULL if it is the same as the name
    unnamed   TEXT,              -- why there is no name; NULL if there is one
    UNIQUE (build_id, start, size)
);

-- When each service ran each build.
CREATE TABLE sightings (
    run_id   INTEGER NOT NULL REFERENCES runs,
    service  TEXT NOT NULL,
    build_id INTEGER NOT NULL REFERENCES builds,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    PRIMARY KEY (build_id, run_id, service)
) WITHOUT ROWID;

CREATE TABLE stacks (
    window_id INTEGER NOT NULL REFERENCES windows,
    id        INTEGER NOT NULL,  -- the same stack has the same id in every window of a run
    frames    TEXT NOT NULL,  -- JSON array of function ids, root first, the sampled function last
    PRIMARY KEY (window_id, id)
) WITHOUT ROWID;

-- The three tables of samples hold each sample once at each level:
--   level 0, function: detail is 0
--   level 1, address:  detail is the offset in the image
--   level 2, stack:    detail is a stacks.id in the same window
--   level 3, data:     detail is the functions.id of what a load or store touched (op_sums only)
-- Beyond 2,500 samples a second the daemon fills levels 1 to 3, edges and ranges from a random part
-- of the samples, with weights raised to match; the note `without_details` counts the others.
-- In a folded row, and for a sample without a stack, detail is -1 at levels 1 to 3.
-- `bucket` is the lowest latency of its range: 0, 1, 16, 32, 64, ... 2048.

-- Samples of the time event and of other counter or software events.
CREATE TABLE event_sums (
    window_id   INTEGER NOT NULL REFERENCES windows,
    level       INTEGER NOT NULL,
    stream_id   INTEGER NOT NULL REFERENCES streams,
    function_id INTEGER NOT NULL REFERENCES functions,
    owner_id    INTEGER NOT NULL REFERENCES owners,
    detail      INTEGER NOT NULL,
    weight      REAL NOT NULL,
    cpu_ns      REAL NOT NULL,  -- CPU time that the samples stand for; 0 if the event cannot say
    samples     INTEGER NOT NULL,
    PRIMARY KEY (window_id, level, stream_id, function_id, owner_id, detail)
) WITHOUT ROWID;

-- IBS fetch. Latencies are core cycles. A killed fetch reports its latency and nothing else.
CREATE TABLE fetch_sums (
    window_id        INTEGER NOT NULL REFERENCES windows,
    level            INTEGER NOT NULL,
    stream_id        INTEGER NOT NULL REFERENCES streams,
    function_id      INTEGER NOT NULL REFERENCES functions,
    owner_id         INTEGER NOT NULL REFERENCES owners,
    detail           INTEGER NOT NULL,
    bucket           INTEGER NOT NULL,
    weight           REAL NOT NULL,
    weighted_latency REAL NOT NULL,     -- sum of weight × latency
    latency          INTEGER NOT NULL,
    refill_latency   INTEGER NOT NULL,  -- iTLB refill, of refill_known
    samples          INTEGER NOT NULL,
    completed        INTEGER NOT NULL,
    l2_misses        INTEGER NOT NULL,  -- of completed
    ic_known         INTEGER NOT NULL,
    ic_misses        INTEGER NOT NULL,
    oc_known         INTEGER NOT NULL,
    oc_misses        INTEGER NOT NULL,
    l3_misses        INTEGER NOT NULL,  -- of oc_known: the same CPUs report both
    tlb_known        INTEGER NOT NULL,  -- every fetch that was not killed
    l1_tlb_misses    INTEGER NOT NULL,
    l2_tlb_misses    INTEGER NOT NULL,
    refill_known     INTEGER NOT NULL,
    pages_4k         INTEGER NOT NULL,
    pages_16k        INTEGER NOT NULL,  -- four coalesced 4K pages; Zen 3 servers only
    pages_2m         INTEGER NOT NULL,
    pages_1g         INTEGER NOT NULL,
    PRIMARY KEY (window_id, level, stream_id, function_id, owner_id, detail, bucket)
) WITHOUT ROWID;

-- IBS op. `latency` is that of loads that missed the L1 data cache; all other ops are in bucket 0.
CREATE TABLE op_sums (
    window_id            INTEGER NOT NULL REFERENCES windows,
    level                INTEGER NOT NULL,
    stream_id            INTEGER NOT NULL REFERENCES streams,
    function_id          INTEGER NOT NULL REFERENCES functions,
    owner_id             INTEGER NOT NULL REFERENCES owners,
    detail               INTEGER NOT NULL,
    bucket               INTEGER NOT NULL,
    weight               REAL NOT NULL,
    weighted_latency     REAL NOT NULL,
    weighted_mispredicts REAL NOT NULL,
    latency              INTEGER NOT NULL,  -- of load_misses
    refill_latency       INTEGER NOT NULL,  -- dTLB refill, of l1_tlb_misses
    tag_to_retire        INTEGER NOT NULL,  -- cycles, of samples
    completion_to_retire INTEGER NOT NULL,  -- cycles, of samples
    width_bytes          INTEGER NOT NULL,  -- of width_known
    samples              INTEGER NOT NULL,
    branches             INTEGER NOT NULL,
    taken                INTEGER NOT NULL,
    mispredicts          INTEGER NOT NULL,
    loads                INTEGER NOT NULL,
    stores               INTEGER NOT NULL,
    load_misses          INTEGER NOT NULL,  -- loads that missed and report their latency
    dc_known             INTEGER NOT NULL,  -- cacheable loads and stores
    dc_misses            INTEGER NOT NULL,
    l2_known             INTEGER NOT NULL,
    l2_misses            INTEGER NOT NULL,
    tlb_known            INTEGER NOT NULL,
    l1_tlb_misses        INTEGER NOT NULL,
    l2_tlb_misses        INTEGER NOT NULL,
    source_known         INTEGER NOT NULL,  -- loads that say where their data came from, hits too
    ccx_known            INTEGER NOT NULL,  -- loads on a CPU that tells its own CCX from another
    from_own_ccx         INTEGER NOT NULL,
    from_other_ccx       INTEGER NOT NULL,
    from_some_cache      INTEGER NOT NULL,  -- before Zen 4: a cache beyond L2, CCX not said
    from_dram            INTEGER NOT NULL,
    from_io              INTEGER NOT NULL,
    from_other_memory    INTEGER NOT NULL,  -- persistent, CXL or a peer processor's
    from_remote          INTEGER NOT NULL,  -- any of those, on another NUMA node
    width_known          INTEGER NOT NULL,
    locked               INTEGER NOT NULL,
    misaligned           INTEGER NOT NULL,
    uncached             INTEGER NOT NULL,  -- uncacheable or write-combining
    PRIMARY KEY (window_id, level, stream_id, function_id, owner_id, detail, bucket)
) WITHOUT ROWID;

-- Taken branches from branch stacks. In a folded row the offsets are -1.
CREATE TABLE edge_sums (
    window_id        INTEGER NOT NULL REFERENCES windows,
    stream_id        INTEGER NOT NULL REFERENCES streams,
    function_id      INTEGER NOT NULL REFERENCES functions,
    owner_id         INTEGER NOT NULL REFERENCES owners,
    from_offset      INTEGER NOT NULL,
    to_function_id   INTEGER NOT NULL REFERENCES functions,
    to_offset        INTEGER NOT NULL,
    weight           REAL NOT NULL,
    count            INTEGER NOT NULL,
    mispredict_known INTEGER NOT NULL,
    mispredicts      INTEGER NOT NULL,
    PRIMARY KEY (window_id, stream_id, function_id, owner_id, from_offset, to_function_id, to_offset)
) WITHOUT ROWID;

-- Straight-line runs between two taken branches; to_offset is that of the closing branch.
CREATE TABLE range_sums (
    window_id   INTEGER NOT NULL REFERENCES windows,
    stream_id   INTEGER NOT NULL REFERENCES streams,
    function_id INTEGER NOT NULL REFERENCES functions,
    owner_id    INTEGER NOT NULL REFERENCES owners,
    from_offset INTEGER NOT NULL,
    to_offset   INTEGER NOT NULL,
    weight      REAL NOT NULL,
    count       INTEGER NOT NULL,
    PRIMARY KEY (window_id, stream_id, function_id, owner_id, from_offset, to_offset)
) WITHOUT ROWID;

-- Counted events, summed over CPUs.
CREATE TABLE counter_sums (
    window_id  INTEGER NOT NULL REFERENCES windows,
    stream_id  INTEGER NOT NULL REFERENCES streams,
    count      INTEGER NOT NULL,  -- as read
    scaled     REAL NOT NULL,     -- each CPU's count × enabled ÷ running
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    PRIMARY KEY (window_id, stream_id)
) WITHOUT ROWID;

-- What became of the samples. For each window and stream, taken = stored + filtered + lost.
--   taken, stored   cause ''
--   filtered, lost  samples, by cause
--   dropped         branch records and ranges, by cause
--   note            other sums: expected (samples that the event's count implies), enabled_ns,
--                   running_ns, throttles
-- Stream 0 is the run as a whole: lost mapping records, own cost.
CREATE TABLE tallies (
    window_id INTEGER NOT NULL REFERENCES windows,
    stream_id INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    cause     TEXT NOT NULL,
    value     INTEGER NOT NULL,
    PRIMARY KEY (window_id, stream_id, kind, cause)
) WITHOUT ROWID;
