"""The panes, in the order of their tabs. Each is imported and mounted when it is first shown."""

# Name: (its key, "module.Class" in this package, what the palette says about it).
PANES: dict[str, tuple[str, str, str]] = {
    "Search": ("f2", "search.SearchPane", "find a session by any words in it"),
    "Resume": ("f3", "resume.ResumePane", "pick up a recent session"),
    "Usage": ("f4", "usage.UsagePane", "cost, tokens and activity"),
    "Sharing": ("f5", "sharing.SharingPane", "who reads mine, and whose I read"),
    "Invites": ("f6", "invites.InvitesPane", "members, invitations and joining"),
    "Import": ("f7", "imports.ImportPane", "bring in claude.ai and ChatGPT exports"),
    "House": ("f8", "house.HousePane", "check that memory is being kept"),
    "Review": ("ctrl+d", "review.ReviewPane", "this branch's diff, with the reason for each hunk"),
}
