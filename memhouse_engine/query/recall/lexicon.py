"""What recall knows of English: the words that name no subject, and those that name the same one."""

from memhouse_engine.query.recall.word_forms import forms, stem

_STOP_WORDS = """
    a about after again all also am an and any are aren as at be because been before being both but by can
    could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven having
    he her here hers herself him himself his how i if in into is isn it its itself just ll m me more most my
    myself no nor not of on once only or other our ours re s she should shouldn so some such t than that the
    their theirs them then there these they this those through to too until us ve very was wasn we were
    weren what when where which while who whom whose why will with would wouldn you your yours
    为什 什么 怎么 如何 我们 哪里 这个 那个
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# They are rare in code and logs, so IDF alone would take them for the subject of a question.
_EVERYDAY = """
    able above across actually against agree ago ahead allow almost alone along already although always among
    another anybody anyone anything anyway anywhere apart apparently appear around ask away back bad basically
    become begin behind believe belong below beside best better between beyond big bit briefly bring call care
    carry cause certain choose claim clearly come conclude consider deal decide decision despite different
    discuss done down early either else end enough especially even eventually ever every everybody everyone
    everything everywhere exactly except fact far feel few figure finally find first get give go good great
    guess handle happen hard help hit hold however idea inside instead keep kind know last late lately later
    least leave less let like likely little look lot make manage many matter may maybe mean mention might mind
    much must near nearly need never new next nobody none normally nothing notice now odd off often old one
    onto originally others otherwise out outside over own part people perhaps pick place possible pretty
    previously probably problem properly put quite rather really reason recall recently remember rid right
    same say see seem settle several since somebody somehow someone something sometimes somewhere soon sort
    spot start stay still stop stuff suddenly suppose sure take talk tell thing think though today together
    try turn two under unless up upon use usually want way well whatever whenever whether whole within without
    won work worth wrong yet
"""
EVERYDAY_STEMS = frozenset(map(stem, _EVERYDAY.split()))

_SYNONYMS = """
    abandon/drop/scrap analytics/telemetry argument/arg/parameter/param authentication/auth/login
    binary/executable block/reject/refuse/deny/prevent break/fail/regression bug/issue/problem build/compile
    bump/upgrade/update check/verify/validate clash/conflict/collide clean/tidy/cleanup color/colour
    computer/machine/laptop config/configuration/setting/option conversation/transcript/chat copy/duplicate
    cost/price crash/panic/die create/generate credential/secret/password/token database/db
    delete/remove/drop/erase/wipe dependency/dep/library/package deploy/release/publish/ship
    directory/folder/dir disappear/vanish/missing/lose display/show/render/print documentation/docs/readme
    download/fetch empty/blank endpoint/route/url environment/env error/failure/exception fake/mock/stub/dummy
    fast/quick/faster/speed/performance field/property/attribute fix/resolve/repair/solve flag/option
    flaky/intermittent function/method/helper hang/stuck/freeze/stall/deadlock hide/suppress/omit
    identifier/id image/picture/screenshot initialize/init/setup large/huge/big launch/start/startup
    limit/cap/maximum/max lint/linter mac/macos merge/combine/consolidate minimum/min/threshold null/nil
    obsolete/stale/outdated overwrite/clobber parallel/concurrent repeat/duplicate/twice repository/repo
    revert/undo/rollback run/execute/invoke save/store/persist send/upload/push serialize/marshal/encode
    share/reuse shorten/trim/truncate slow/long/lag/latency/performance split/chunk spec/specification
    temporary/temp/tmp test/suite ticket/issue variable/var warning/warn
"""
_GROUPS = [{stem(word): word for word in group.split("/")} for group in _SYNONYMS.split()]


def synonyms(word: str) -> frozenset[str]:
    """Give the other words that programmers use for the same thing, with their plurals and tenses."""
    root = stem(word)
    others = {other for group in _GROUPS if root in group for other in group.values()} - forms(word)
    return frozenset(
        form
        for other in others
        for form in forms(other)
        if form == other or (form.endswith(("s", "ed", "ing")) and len(form) <= len(other) + 3)
    )
