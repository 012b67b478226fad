"""Adding to a house what it lacks of another's memory. `restore`, `relocate` and `sync` each run a `Merge`.

`source` gives the rows with every erasure applied, `merger` works out which the house lacks and writes them,
and `histories` joins two versions of one session or of one archived source. A backup brings its sessions'
rows along. A peer sends only the archive, so `derivation` makes them, going on from `bookmarks` where it can.
`late_secrets` finds the values that only one side has masked, and the merge masks them on both.
"""
