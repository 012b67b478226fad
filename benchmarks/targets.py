"""What the figures should come to."""

# What is judged, the figure, the figure that it is divided by, and the most that the result may be.
ON_EACH_CORPUS = [
    ("Search in the app, p95 within 2 medians", "app search p95", "app search median", 2),
    ("Recall, within 1.5 searches", "recall command", "search command", 1.5),
    ("Blame of a line, within 1 search", "blame command", "search command", 1),
    ("Usage pane, within 2 searches", "Usage pane's queries", "engine search median", 2),
    ("A scan's first results, within 3 searches", "scan, first results, slowest", "engine search median", 3),
    ("Shipper under 500 MB", "shipper memory", None, 500),
    ("App under 300 MB", "app memory", None, 300),
    ("Engine under 1,500 MB", "engine memory", None, 1500),
]
AMONG_MANY_SESSIONS = {"search": 2, "recent": 2, "recall": 3, "review": 3, "brief": 3, "stats": 3}
TARGETS = [
    ("Real: first ship, twice as fast as AgentsView", "real: first ship", "real: AgentsView sync", 1 / 2),
    ("Real: `search`, 3 times as fast", "real: search command", "real: AgentsView search", 1 / 3),
    ("Real: 1.5 times less disk", "real: disk", "real: AgentsView disk", 1 / 1.5),
    *(
        (f"Real: {target}", f"real: {figure}", base and f"real: {base}", most)
        for target, figure, base, most in ON_EACH_CORPUS
    ),
    ("First ship, 8 times as fast as AgentsView", "first ship", "AgentsView sync", 1 / 8),
    ("`search`, 12 times as fast", "search command", "AgentsView search", 1 / 12),
    ("Half the disk", "disk", "AgentsView disk", 1 / 2),
    *ON_EACH_CORPUS,
    ("20 owners, within 3 times one", "20 owners, app search p95", "app search p95", 3),
    *(
        (
            f"Many sessions: `{name}`, within {most} times",
            f"200,000 sessions: {name} command",
            f"2,000 sessions: {name} command",
            most,
        )
        for name, most in AMONG_MANY_SESSIONS.items()
    ),
    ("An appended line, searchable in 2 s", "appended line, longest", None, 2),
    ("Idle, under 2% of a core", "idle", None, 2),
    ("Shipper under 500 MB on one 2 GB transcript", "2 GB transcript, shipper memory", None, 500),
    ("Import under 500 MB", "import memory", None, 500),
    ("Undoing an import, within a fifth of it", "import, undo", "import, write", 1 / 5),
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
    ("Large corpus: ship at most 11 times", "large: first ship", "first ship", 11),
    ("Large corpus: search at most 2.5 times", "large: app search p95", "app search p95", 2.5),
    ("Large corpus: engine under 1,500 MB", "large: engine memory", None, 1500),
    ("Large corpus: shipper memory at most 1.5 times", "large: shipper memory", "shipper memory", 1.5),
]


def verdicts(values):
    for target, figure, base, most in TARGETS:
        if figure in values and (base is None or base in values):
            result = values[figure] / values.get(base, 1)
            yield f"{'met' if result <= most else 'MISSED':<7} {target}: {result:.3g}, at most {most:.3g}"
