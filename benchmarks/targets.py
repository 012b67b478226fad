"""What the figures should come to."""

# What is judged, the figure, the figure that it is divided by, and the most that the result may be.
TARGETS = [
    ("First ship, 8 times faster than AgentsView", "first ship", "AgentsView sync", 1 / 8),
    ("First ship, within 3 times fast-resume", "first ship", "fast-resume rebuild", 3),
    ("Disk, 0.45 of AgentsView's", "disk", "AgentsView disk", 0.45),
    ("`search`, 8 times faster than AgentsView", "search command", "AgentsView search", 1 / 8),
    *(
        (f"`{name}`, no slower than `search`", f"{name} command", "search command", 1)
        for name in ("recent", "show", "blame", "brief")
    ),
    ("Search in the app, within 4 times a bare query", "app search p95", "bare query p95", 4),
    ("A scan's first results, within 3 searches", "scan, first results, slowest", "engine search median", 3),
    ("Recall by words, within 2 searches", "recall, eight words, median", "search, median", 2),
    ("Recall with meaning, within 3 searches", "recall with meaning, median", "search, median", 3),
    ("20 owners, within 3 times one", "20 owners, app search p95", "app search p95", 3),
    *(
        (
            f"Many sessions: {name}, 2 times",
            f"200,000 sessions: {name}",
            f"2,000 sessions: {name}",
            2,
        )
        for name in ("search command", "recent command", "launch")
    ),
    ("Usage pane, within 3 searches", "Usage pane's queries", "engine search median", 3),
    ("Launch, within 1.5 times an empty app", "launch", "empty app", 1.5),
    ("An appended line, searchable in 2 s", "appended line, longest", None, 2),
    ("Idle, under 2% of a core", "idle", None, 2),
    ("Shipper under 500 MB", "shipper memory", None, 500),
    ("Shipper under 500 MB on one 2 GB transcript", "2 GB transcript, shipper memory", None, 500),
    ("App under 300 MB", "app memory", None, 300),
    ("Engine under 1,500 MB", "engine memory", None, 1500),
    ("Import under 500 MB", "import memory", None, 500),
    ("One 2 GB transcript, within 3 times the ship", "2 GB transcript", "first ship, for each GB", 2 * 3),
    ("A 1 GB import, within 3 times the ship", "import, write", "first ship, for each GB", 3),
    ("First sync, within 1.5 times a first ship", "first sync", "first ship, before a sync", 1.5),
    ("First sync, within 1.2 times the archive", "first sync, sent", "archive", 1.2),
    ("Sync with nothing new, 3 round trips", "sync with nothing new, round trips", None, 3),
    (
        "Sync of appended lines, no more than they weigh",
        "their sync, more than one with nothing new",
        "lines appended to a log of 50 MB",
        1,
    ),
    ("Sync of appended lines, within 2 idle syncs", "their sync", "sync with nothing new", 2),
    ("Everyday secrets, at most 5% left unmasked", "secrets left unmasked", None, 5),
    ("Look-alikes, at most 1% masked", "look-alikes masked", None, 1),
    ("Better masking slows a first ship by at most 10%", "first ship, slowed by better masking", None, 10),
    ("Large corpus: ship at most 11 times", "large: first ship", "first ship", 11),
    ("Large corpus: search at most 2 times", "large: app search p95", "app search p95", 2),
    ("Large corpus: engine under 1,500 MB", "large: engine memory", None, 1500),
    ("Large corpus: shipper memory at most 1.5 times", "large: shipper memory", "shipper memory", 1.5),
]


def verdicts(values):
    for target, figure, base, most in TARGETS:
        if figure in values and (base is None or base in values):
            result = values[figure] / values.get(base, 1)
            yield f"{'met' if result <= most else 'MISSED':<7} {target}: {result:.3g}, at most {most:.3g}"
